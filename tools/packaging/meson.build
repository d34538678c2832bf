# The man page and the completion are made in src/meson.build, from the table of settings.
docdir = get_option('datadir') / 'doc/walcap'

configure_file(
  input: 'walcap@.service.in',
  output: 'walcap@.service',
  configuration: {'walcap': get_option('prefix') / get_option('bindir') / 'walcap'},
  install_dir: 'lib/systemd/system')

install_data('walcap.conf', '../alerts.yml', install_dir: get_option('datadir') / 'walcap')
install_data('../../LICENSE', rename: 'copyright', install_dir: docdir)
install_subdir('../../docs', strip_directory: true, install_dir: docdir)
