walfmt_sources += files()
