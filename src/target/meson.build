walcap_sources += files(
  'binding.c',
  'db.c',
  'dialect.c',
  'postgresql.c',
  'postgresql_catalog.c',
  'postgresql_write.c',
  'statements.c',
  'types.c',
  'value.c',
)
