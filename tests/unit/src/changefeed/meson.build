unit_sources += files('test_envelope.c', 'test_values.c')
