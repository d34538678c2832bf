walcap_sources += files(
  'checkpointer.c',
  'destination.c',
  'feed.c',
  'follow.c',
  'metrics.c',
  'metrics_text.c',
  'packer.c',
  'patterns.c',
  'pipeline.c',
  'progress.c',
  'route.c',
  'sessions.c',
  'worker.c',
)

subdir('changefeed')
subdir('copy')
