walcap_sources += files(
  'absent.c',
  'changes.c',
  'event.c',
)

if optional['kafka']
  walcap_sources += files(
    'backlog.c',
    'barriers.c',
    'changefeeds.c',
    'consumer.c',
    'cursor.c',
    'group.c',
    'intake.c',
    'mysql_columns.c',
    'row_builder.c',
    'topics.c',
  )
endif
