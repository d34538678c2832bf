project('walcap', 'c',
  version: '0.1.0',
  license: 'PostgreSQL',
  meson_version: '>= 0.61',
  default_options: ['c_std=c11', 'warning_level=2', 'buildtype=release', 'debug=true'])

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DWALCAP_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments('-Wshadow', '-Wvla', '-Wformat=2', '-Wno-format-nonliteral',
    '-Wstrict-prototypes', '-Wmissing-prototypes'),
  language: 'c')

headers = include_directories('include')

subdir('walfmt')
subdir('src')

# Declared here, and not in src/command, so that it lands at the top of the build directory.
executable('walcap', 'src/command/main.c', dependencies: walcap_core, install: true)

subdir('tools/packaging')
subdir('tests')
