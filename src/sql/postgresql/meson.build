walcap_sources += files(
  'alter.c',
  'catalog.c',
  'connection.c',
  'money.c',
  'printing.c',
  'standby.c',
  'write.c',
)
