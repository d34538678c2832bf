walcap_sources += files(
  'fence.c',
  'pg.c',
  'pg_connect.c',
  'pg_pooler.c',
  'pg_session.c',
  'replication.c',
  'ruled_tables.c',
  'server.c',
  'slot.c',
  'snapshot.c',
)

subdir('catalog')
subdir('shapes')
