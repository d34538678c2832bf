walcap_sources += files(
  'debezium.c',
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
