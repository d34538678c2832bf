walcap_sources += files(
  'config.c',
  'flags.c',
  'help.c',
  'load.c',
  'molt.c',
  'names.c',
  'remedy.c',
  'table.c',
  'value.c',
)

generate = executable('generate', '../command/generate.c', 'help.c', 'table.c',
  dependencies: [walfmt, src_headers])

custom_target('man page',
  output: 'walcap.1',
  command: [generate, 'man'],
  capture: true,
  install: true,
  install_dir: get_option('mandir') / 'man1')

custom_target('bash completion',
  output: 'walcap',
  command: [generate, 'bash'],
  capture: true,
  install: true,
  install_dir: get_option('datadir') / 'bash-completion/completions')
