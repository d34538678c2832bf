walcap_sources += files(
  'cascade.c',
  'check.c',
  'constraints.c',
  'copying.c',
  'memory.c',
  'prepared.c',
  'source_limits.c',
  'unproven.c',
)
