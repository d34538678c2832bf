walcap_sources += files(
  'log.c',
)
