walcap_sources += files(
  'files.c',
  'preflight.c',
  'source.c',
)
