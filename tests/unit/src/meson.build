# One line for each file: unit_sources += files('test_NAME.c')
