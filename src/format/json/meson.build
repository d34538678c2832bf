walcap_sources += files(
  'lines.c',
  'messages.c',
  'partition_key.c',
)
