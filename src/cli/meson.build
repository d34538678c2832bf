cli_sources = files(
  'decode.c',
  'drop.c',
  'init.c',
  'main.c',
  'position.c',
  'preflight.c',
  'reset.c',
  'run.c',
  'slot_create.c',
  'slot_drop.c',
  'slot_health.c',
  'slot_list.c',
)
