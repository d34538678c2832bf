unit_sources += files('test_envelope.c', 'test_store.c', 'test_values.c')
