walcap_deps = [walfmt, dependency('libpq'), dependency('threads'), dependency('zlib')]
walcap_deps += [dependency('inih'), dependency('libevent_core'), dependency('libevent_extra')]
walcap_deps += [dependency('yajl')]
walcap_sources = []

# A build without one of these still captures. Its macro is then not defined.
optional = {}
foreach feature, library : {'kafka': 'rdkafka', 'mysql': 'libmariadb', 'sqlite': 'sqlite3', 's3': 'libcurl'}
  found = dependency(library, required: get_option(feature), include_type: 'system')
  optional += {feature: found.found()}
  walcap_deps += found.found() ? [found, declare_dependency(compile_args: '-DWITH_' + feature.to_upper())] : []
endforeach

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
subdir('target')
subdir('schema')
subdir('apply')
subdir('copy')
subdir('verify')
subdir('follow')
subdir('kafka')
subdir('logical')
subdir('export')
subdir('mysql')
subdir('store')
subdir('changefeed')
subdir('run')
subdir('settings')
subdir('operate')

walcap_core = declare_dependency(
  link_with: static_library('walcap', walcap_sources, dependencies: walcap_deps),
  dependencies: walcap_deps)

subdir('cli')
