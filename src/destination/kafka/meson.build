walcap_sources += files(
  'name.c',
)

if optional['kafka']
  walcap_sources += files(
    'acks.c',
    'sink.c',
    'topics.c',
  )
endif
