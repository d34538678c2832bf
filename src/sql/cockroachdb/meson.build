walcap_sources += files(
  'ddl.c',
  'dialect.c',
)
