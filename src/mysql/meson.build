walcap_sources += files('types.c')
