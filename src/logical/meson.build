walcap_sources += files(
  'changes.c',
  'held.c',
  'layout.c',
  'pgoutput.c',
  'slots.c',
  'succession.c',
)
