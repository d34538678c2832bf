walcap_sources += files(
  'definition.c',
  'details.c',
  'expression.c',
  'from_def.c',
  'relations.c',
  'selection.c',
  'shapes.c',
  'spelling.c',
  'to_def.c',
  'types.c',
  'user_types.c',
)
