walcap_sources += files(
  'keeper.c',
  'segments.c',
  'spool.c',
  'survey.c',
  'timeline.c',
  'wal_dirs.c',
  'wal_file.c',
)
