walcap_sources += files('segments.c', 'survey.c', 'timeline.c', 'wal_dirs.c', 'wal_file.c')
