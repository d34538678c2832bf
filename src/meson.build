walcap_deps = [walfmt, dependency('libpq'), dependency('threads'), dependency('zlib')]
walcap_deps += [dependency('inih'), dependency('libevent_core'), dependency('libevent_extra')]
walcap_sources = []

subdir('base')
subdir('state')
subdir('segments')
subdir('keeper')
subdir('catalog')
subdir('shadow')
subdir('transactions')
subdir('shapes')
subdir('changes')
subdir('format')
subdir('pipeline')
subdir('sink')
subdir('run')
subdir('settings')
subdir('operate')

walcap_core = declare_dependency(
  link_with: static_library('walcap', walcap_sources, dependencies: walcap_deps),
  dependencies: walcap_deps)

subdir('cli')
