walcap_sources += files(
  'directory.c',
  'store.c',
)

if optional['s3']
  walcap_sources += files(
    's3.c',
    's3_address.c',
    's3_reply.c',
  )
endif
