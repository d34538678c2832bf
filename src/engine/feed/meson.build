walcap_sources += files(
  'feed.c',
  'follow.c',
  'note.c',
  'source_position.c',
)
