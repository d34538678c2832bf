walcap_sources += files(
  'aliases.c',
  'carry.c',
  'columns.c',
  'keys.c',
  'obstacles.c',
)
