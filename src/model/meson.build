walcap_sources += files(
  'array_text.c',
  'cascade.c',
  'copy_text.c',
  'definition.c',
  'definition_json.c',
  'float_text.c',
  'own_tables.c',
  'selection.c',
  'shape.c',
  'source_id.c',
  'spelling.c',
  'table.c',
)

subdir('rules')
