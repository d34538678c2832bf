walcap_sources += files(
  'bookmark.c',
  'feed.c',
  'follow.c',
  'node_number.c',
  'outlet.c',
  'packer.c',
  'patterns.c',
  'sessions.c',
)
