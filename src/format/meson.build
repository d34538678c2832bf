walcap_sources += files('json_string.c')
