walcap_sources += files(
  'bookmark.c',
  'feed.c',
  'follow.c',
  'outlet.c',
  'packer.c',
  'sessions.c',
)
