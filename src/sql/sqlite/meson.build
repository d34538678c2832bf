walcap_sources += files(
  'affinity.c',
  'ddl.c',
  'dialect.c',
)

if optional['sqlite']
  walcap_sources += files(
    'driver.c',
  )
endif
