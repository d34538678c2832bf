walcap_sources += files(
  'selection.c',
  'shapes.c',
  'types.c',
)
