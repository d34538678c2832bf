unit_sources += files()
