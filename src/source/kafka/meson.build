walcap_sources += files(
  'absent.c',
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
    'layouts.c',
    'replay.c',
  )
endif
