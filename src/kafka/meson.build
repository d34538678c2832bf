walcap_sources += files('message.c', 'name.c')
walcap_sources += files('absent.c')
