walcap_sources += files(
  'columns.c',
  'findings.c',
  'matching.c',
  'rows.c',
  'verify.c',
)
