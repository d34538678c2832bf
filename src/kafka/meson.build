walcap_sources += files('absent.c', 'definition_json.c', 'event.c', 'message.c', 'name.c')
if optional['kafka']
  walcap_sources += files('acks.c', 'client.c', 'sink.c', 'topics.c')
  walcap_sources += files('backlog.c', 'barriers.c', 'changefeeds.c', 'consumer.c', 'cursor.c')
  walcap_sources += files('group.c', 'layouts.c', 'replay.c')
endif
