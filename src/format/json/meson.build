walcap_sources += files(
  'json.c',
  'messages.c',
  'partition_key.c',
)
