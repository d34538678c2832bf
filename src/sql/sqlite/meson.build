walcap_sources += files(
  'affinity.c',
  'alter.c',
)

if optional['sqlite']
  walcap_sources += files(
    'driver.c',
  )
endif
