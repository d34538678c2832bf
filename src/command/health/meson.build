walcap_sources += files(
  'gather.c',
  'health.c',
  'judge.c',
  'report.c',
)
