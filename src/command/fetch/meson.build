walcap_sources += files(
  'fetch.c',
)
