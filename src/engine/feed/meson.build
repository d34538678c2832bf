walcap_sources += files(
  'feed.c',
  'follow.c',
  'source_position.c',
)
