walcap_sources += files(
  'check.c',
  'memory.c',
  'stage.c',
  'view.c',
)
