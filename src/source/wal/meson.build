walcap_sources += files(
  'barrier.c',
  'bootstrap.c',
  'capture.c',
  'copying.c',
  'create.c',
  'delivery.c',
  'last_delivery.c',
  'link.c',
  'live.c',
  'look_back.c',
  'manage.c',
  'milestone.c',
  'offline.c',
  'overlap.c',
  'resume.c',
  'run.c',
  'snapshot_filter.c',
  'survey.c',
  'waiting.c',
  'wal_level.c',
  'witness.c',
)

subdir('changes')
subdir('segments')
subdir('shadow')
subdir('transactions')
