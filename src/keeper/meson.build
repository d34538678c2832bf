walcap_sources += files('keeper.c', 'spool.c', 'stream.c')
