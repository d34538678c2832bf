walcap_sources += files(
  'alter.c',
  'ddl.c',
  'dialect.c',
  'failures.c',
  'objects.c',
)
