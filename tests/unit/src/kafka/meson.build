unit_sources += files('test_event.c', 'test_message.c')
