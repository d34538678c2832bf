walcap_sources += files(
  'events.c',
  'feed.c',
  'files.c',
  'pages.c',
  'seed.c',
  'shadow.c',
)
