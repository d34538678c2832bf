unit_sources += files('test_definition.c')
