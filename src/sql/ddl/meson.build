walcap_sources += files(
  'alter.c',
  'conversion.c',
  'create.c',
  'follow.c',
  'foreign_keys.c',
  'labels.c',
  'partial.c',
  'partitions.c',
  'plan.c',
  'sequences.c',
  'triggers.c',
  'types.c',
)
