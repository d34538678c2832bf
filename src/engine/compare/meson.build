walcap_sources += files(
  'matching.c',
  'pairs.c',
  'rows.c',
)
