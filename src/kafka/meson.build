if optional['kafka']
  walcap_sources += files(
    'client.c',
  )
endif
