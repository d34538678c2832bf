walcap_sources += files(
  'checklist.c',
  'files.c',
  'preflight.c',
  'source.c',
  'target.c',
)
