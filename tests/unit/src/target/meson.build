unit_sources += files('test_dialect.c')
