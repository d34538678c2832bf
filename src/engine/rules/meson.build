walcap_sources += files(
  'brackets.c',
  'cascade.c',
  'check.c',
  'constraints.c',
  'copying.c',
  'memory.c',
  'moves.c',
  'prepared.c',
  'source_limits.c',
  'stage.c',
  'unproven.c',
  'view.c',
)
