walcap_sources += files(
  'preflight.c',
)
