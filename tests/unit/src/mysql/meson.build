unit_sources += files('test_gtid.c', 'test_statement.c')
