walcap_sources += files(
  'drop.c',
)
