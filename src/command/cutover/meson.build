walcap_sources += files(
  'checks.c',
  'cutover.c',
  'fallback.c',
  'fenced.c',
  'unfenced.c',
  'way_back.c',
)
