walcap_sources += files(
  'options.c',
  'wal2json.c',
)
