walcap_sources += files(
  'catalog_file.c',
  'catalog_table.c',
  'copy_record.c',
  'lock.c',
  'node.c',
  'node_number.c',
  'node_tables.c',
  'owners.c',
  'position_table.c',
  'staging.c',
)
