walcap_sources += files(
  'standby.c',
  'standby_slot.c',
)
