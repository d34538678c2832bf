walcap_sources += files(
  'file.c',
  'leftover.c',
  'sink.c',
  'stream.c',
)
