unit_sources += files('test_fold.c')
