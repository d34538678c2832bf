walcap_sources += files(
  'copy_text.c',
  'definition.c',
  'definition_json.c',
  'from_def.c',
  'selection.c',
  'source_id.c',
  'spelling.c',
  'to_def.c',
)
