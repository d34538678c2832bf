walcap_sources += files()
