walcap_sources += files(
  'details.c',
  'expression.c',
  'keys.c',
  'relations.c',
  'shapes.c',
  'types.c',
  'user_types.c',
)
