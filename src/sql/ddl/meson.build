walcap_sources += files(
  'alter.c',
  'conversion.c',
  'create.c',
  'follow.c',
  'labels.c',
  'partial.c',
  'plan.c',
  'sequences.c',
)
