walcap_sources += files(
  'condition.c',
  'condition_judge.c',
  'name_claims.c',
  'pins.c',
  'rename.c',
  'ruled_table.c',
  'ruler.c',
  'rules.c',
  'ruling.c',
  'ruling_changes.c',
  'work_table.c',
)
