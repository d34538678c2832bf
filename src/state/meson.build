walcap_sources += files(
  'catalog_file.c',
  'catalog_table.c',
  'entries.c',
  'lock.c',
  'node.c',
  'tables.c',
)
