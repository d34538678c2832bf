walcap_sources += files(
  'debezium.c',
  'numbers.c',
  'options.c',
  'plan.c',
  'rows.c',
  'schema.c',
  'times.c',
  'types.c',
  'values.c',
)
