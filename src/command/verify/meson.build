walcap_sources += files(
  'columns.c',
  'findings.c',
  'objects.c',
  'orphans.c',
  'repair.c',
  'rounds.c',
  'survey.c',
  'table.c',
  'verify.c',
)
