walcap_sources += files(
  'export.c',
  'import.c',
  'manifest.c',
  'parts.c',
  'workers.c',
)
