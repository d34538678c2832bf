walcap_sources += files(
  'control.c',
  'events.c',
  'feed.c',
  'files.c',
  'pages.c',
  'seed.c',
  'shadow.c',
)
