unit_sources = files('main.c')
subdir('walfmt')
subdir('src')

test('unit',
  executable('unit', unit_sources,
    c_args: '-DSOURCE_ROOT="@0@"'.format(meson.project_source_root()),
    dependencies: [walcap_core, check]),
  timeout: 300)
