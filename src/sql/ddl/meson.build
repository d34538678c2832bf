walcap_sources += files(
  'alter.c',
  'ancestors.c',
  'constraints.c',
  'conversion.c',
  'create.c',
  'follow.c',
  'labels.c',
  'lookup.c',
  'objects.c',
  'partial.c',
  'plan.c',
  'sequences.c',
)
