walcap_sources += files(
  'encoder.c',
  'format.c',
  'message.c',
  'sql.c',
  'test_decoding.c',
)

subdir('debezium')
subdir('json')
subdir('wal2json')
