walcap_sources += files(
  'check.c',
  'memory.c',
  'moves.c',
  'stage.c',
  'view.c',
)
