walcap_sources += files(
  'child.c',
  'finding.c',
  'remote.c',
)
