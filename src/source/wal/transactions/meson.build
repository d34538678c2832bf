walcap_sources += files(
  'merge.c',
  'spill.c',
  'transactions.c',
)
