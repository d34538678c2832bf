walcap_sources += files(
  'heap_page.c',
  'store.c',
  'table_pages.c',
)
