walcap_sources += files(
  'json.c',
  'lines.c',
  'messages.c',
  'partition_key.c',
)
