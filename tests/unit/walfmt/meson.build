unit_sources += files('test_tuple.c')
