walfmt_sources += files(
  'control.c',
  'crc.c',
  'heap.c',
  'page.c',
  'reader.c',
  'record.c',
  'xact.c',
)
