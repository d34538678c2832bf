walcap_sources += files(
  'provenance.c',
  'record.c',
  'select.c',
)
