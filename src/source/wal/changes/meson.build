walcap_sources += files(
  'commit.c',
  'ddl.c',
  'decoder.c',
  'emit.c',
  'following.c',
  'old_row.c',
  'toast.c',
  'touched.c',
  'unpack.c',
)
