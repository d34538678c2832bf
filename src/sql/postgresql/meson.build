walcap_sources += files(
  'alter.c',
  'catalog.c',
  'connection.c',
  'foreign_keys.c',
  'partitions.c',
  'printing.c',
  'standby.c',
  'triggers.c',
  'types.c',
  'write.c',
)
