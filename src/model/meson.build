walcap_sources += files(
  'copy_text.c',
  'definition.c',
  'definition_json.c',
  'selection.c',
  'shape.c',
  'source_id.c',
  'spelling.c',
  'table.c',
)
