walcap_sources += files(
  'encoding.c',
  'format.c',
  'json.c',
  'test_decoding.c',
)
