walcap_sources += files(
  'cascade.c',
  'check.c',
  'copying.c',
  'memory.c',
  'source_limits.c',
  'stage.c',
  'unproven.c',
  'view.c',
)
