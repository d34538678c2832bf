fuzz_targets = files('datum.c', 'record.c', 'seeds.c', 'support.c', 'tuple.c')

if get_option('fuzz')
  executable('seed', 'seed.c', fuzz_targets, dependencies: walfmt)
  foreach name : ['record', 'tuple', 'datum']
    executable(name, 'entry.c', fuzz_targets,
      c_args: '-DFUZZ_TARGET=fuzz_' + name,
      link_args: '-fsanitize=fuzzer',
      dependencies: walfmt)
  endforeach
endif
