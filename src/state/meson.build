walcap_sources += files(
  'catalog_file.c',
  'catalog_table.c',
  'entries.c',
  'lock.c',
  'node.c',
  'owners.c',
  'tables.c',
)
