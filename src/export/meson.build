walcap_sources += files('crew.c', 'export.c', 'import.c', 'manifest.c', 'parts.c')
