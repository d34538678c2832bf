walcap_sources += files(
  'column_lists.c',
  'debezium.c',
  'java_regex.c',
  'numbers.c',
  'options.c',
  'plan.c',
  'rows.c',
  'schema.c',
  'strings.c',
  'times.c',
  'types.c',
  'values.c',
)
