walcap_sources += files(
  'awaiting.c',
  'lag.c',
  'slot_view.c',
)
