walcap_sources += files(
  'check.c',
  'constraints.c',
  'memory.c',
  'prepared.c',
  'stage.c',
  'view.c',
)
