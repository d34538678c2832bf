walcap_sources += files(
  'definitions.c',
  'history.c',
  'missing.c',
  'names.c',
  'rows.c',
  'snapshot.c',
  'store.c',
  'stored.c',
  'tuples.c',
  'types.c',
)
