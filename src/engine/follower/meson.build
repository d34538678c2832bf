walcap_sources += files(
  'diversion.c',
  'follower.c',
  'moment.c',
  'pause.c',
  'resyncing.c',
  'serving.c',
)
