walcap_sources += files(
  'history.c',
  'output.c',
  'recycled.c',
  'script.c',
  'statements.c',
  'undo.c',
)
