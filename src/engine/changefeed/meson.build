walcap_sources += files(
  'changefeed.c',
  'envelope.c',
  'immediate.c',
  'intake.c',
  'marks.c',
  'placed.c',
  'resolve.c',
  'stamp.c',
  'tables.c',
  'values.c',
)
