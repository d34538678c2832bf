walcap_sources += files(
  'details.c',
  'expression.c',
  'relations.c',
  'shapes.c',
  'types.c',
  'user_types.c',
)
