walcap_sources += files(
  'pipeline.c',
  'worker.c',
)
