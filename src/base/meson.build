walcap_sources += files(
  'clock.c',
  'files.c',
  'log.c',
  'pg.c',
  'pg_connect.c',
  'position.c',
  'printable.c',
  'server.c',
  'signals.c',
  'slot.c',
  'status.c',
)
