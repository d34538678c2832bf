walcap_sources += files(
  'brackets.c',
  'checklist.c',
  'checkpointer.c',
  'database_check.c',
  'destination.c',
  'metrics.c',
  'metrics_text.c',
  'option_patterns.c',
  'packer.c',
  'patterns.c',
  'pipeline.c',
  'progress.c',
  'route.c',
  'rule_note.c',
  'rule_stage.c',
  'sessions.c',
  'worker.c',
)

subdir('carry')
subdir('changefeed')
subdir('compare')
subdir('copy')
subdir('feed')
subdir('follower')
subdir('rules')
subdir('schema')
