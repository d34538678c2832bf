walcap_sources += files(
  'keeper.c',
  'restore.c',
  'restore_command.c',
  'segments.c',
  'spool.c',
  'survey.c',
  'timeline.c',
  'wal_dirs.c',
  'wal_file.c',
)
