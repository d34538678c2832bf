walcap_sources += files(
  'config.c',
  'flags.c',
  'help.c',
  'load.c',
  'molt.c',
  'names.c',
  'remedy.c',
  'slot_name.c',
  'table.c',
  'value.c',
)
