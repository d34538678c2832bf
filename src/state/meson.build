walcap_sources += files(
  'catalog_file.c',
  'catalog_table.c',
  'copy_record.c',
  'lock.c',
  'node.c',
  'node_number.c',
  'owners.c',
  'position_table.c',
  'tables.c',
)
