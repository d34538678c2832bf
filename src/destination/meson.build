subdir('file')
subdir('kafka')
subdir('sql')
