walfmt_sources += files(
  'control.c',
  'crc.c',
  'heap.c',
  'level.c',
  'page.c',
  'reader.c',
  'record.c',
  'xact.c',
)
