walcap_sources += files(
  'awaiting.c',
  'connections.c',
  'lag.c',
  'slot_view.c',
)
