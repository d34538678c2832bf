unit_sources += files('test_pgoutput.c', 'test_succession.c')
