walcap_sources += files(
  'format1.c',
  'format2.c',
  'options.c',
  'wal2json.c',
)
