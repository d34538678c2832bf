walcap_sources += files(
  'destination.c',
)

if optional['kafka']
  walcap_sources += files(
    'acks.c',
    'sink.c',
    'topics.c',
  )
endif
