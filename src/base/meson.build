walcap_deps += [dependency('openssl'), dependency('libevent_openssl')]
walcap_deps += cc.find_library('http_parser', has_headers: 'http_parser.h')
walcap_sources += files(
  'clock.c',
  'copy_text.c',
  'files.c',
  'hex.c',
  'http_connection.c',
  'http_server.c',
  'log.c',
  'pg.c',
  'pg_connect.c',
  'pg_pooler.c',
  'pg_session.c',
  'position.c',
  'printable.c',
  'server.c',
  'signals.c',
  'slot.c',
  'snapshot.c',
  'status.c',
  'string_list.c',
)
