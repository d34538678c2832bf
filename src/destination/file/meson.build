walcap_sources += files(
  'destination.c',
  'file.c',
  'leftover.c',
  'stream.c',
)
