walcap_sources += files(
  'ddl.c',
  'decoder.c',
  'emit.c',
  'replay.c',
  'toast.c',
  'unpack.c',
)
