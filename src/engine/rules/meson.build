walcap_sources += files(
  'brackets.c',
  'check.c',
  'memory.c',
  'stage.c',
  'view.c',
)
