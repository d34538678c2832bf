walcap_sources += files(
  'changefeed.c',
  'envelope.c',
  'immediate.c',
  'intake.c',
  'key_prefix.c',
  'marks.c',
  'placed.c',
  'resolve.c',
  'stamp.c',
  'tables.c',
  'topic.c',
  'values.c',
)
