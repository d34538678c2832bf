walcap_sources += files(
  'ddl.c',
  'dialect.c',
  'objects.c',
)
