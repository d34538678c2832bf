walcap_sources += files(
  'encoding.c',
  'format.c',
  'json.c',
  'json_messages.c',
  'test_decoding.c',
)
