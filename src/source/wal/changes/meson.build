walcap_sources += files(
  'ddl.c',
  'ddl_reach.c',
  'decoder.c',
  'emit.c',
  'replay.c',
  'toast.c',
  'unpack.c',
)
