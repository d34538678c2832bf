walcap_sources += files(
  'affinity.c',
  'binding.c',
  'canonical_json.c',
  'comparable.c',
  'db.c',
  'dialect.c',
  'fields.c',
  'literal.c',
  'literal_write.c',
  'money.c',
  'postgresql.c',
  'postgresql_catalog.c',
  'postgresql_printing.c',
  'postgresql_write.c',
  'printed.c',
  'reading.c',
  'statements.c',
  'types.c',
  'value.c',
)
walcap_sources += optional['mysql'] ? files('mysql.c', 'mysql_connect.c', 'mysql_tls.c') : []
walcap_sources += optional['sqlite'] ? files('sqlite.c') : []
