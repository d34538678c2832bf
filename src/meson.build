walcap_deps = [walfmt, dependency('libpq'), dependency('threads'), dependency('zlib')]
walcap_sources = []

subdir('base')
subdir('state')

walcap_core = declare_dependency(
  link_with: static_library('walcap', walcap_sources, dependencies: walcap_deps),
  dependencies: walcap_deps)

subdir('cli')
