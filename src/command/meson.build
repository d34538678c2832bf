walcap_sources += files(
  'commands.c',
  'destinations.c',
  'make_jwt.c',
  'positions.c',
  'serve.c',
  'slots.c',
  'sources.c',
)

subdir('cutover')
subdir('drop')
subdir('fetch')
subdir('health')
subdir('nodes')
subdir('preflight')
subdir('remote')
subdir('verify')
