walcap_sources += files(
  'commit.c',
  'ddl.c',
  'decoder.c',
  'emit.c',
  'toast.c',
  'touched.c',
  'unpack.c',
)
