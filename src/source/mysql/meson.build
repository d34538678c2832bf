walcap_sources += files(
  'alter.c',
  'charset.c',
  'event.c',
  'gtid.c',
  'hiding.c',
  'images.c',
  'json.c',
  'json_edit.c',
  'key_edits.c',
  'lexer.c',
  'shape.c',
  'statement.c',
  'statement_alter.c',
  'statement_column.c',
  'statement_effects.c',
  'table_map.c',
  'type.c',
  'values.c',
)

if not optional['mysql']
  walcap_sources += files(
    'absent.c',
  )
endif

if optional['mysql']
  walcap_sources += files(
    'cascade_plan.c',
    'cascades.c',
    'changes.c',
    'checks.c',
    'ddl.c',
    'deliver.c',
    'dump.c',
    'groups.c',
    'key_history.c',
    'known.c',
    'known_read.c',
    'lookback.c',
    'reshape.c',
    'snapshot.c',
    'source.c',
    'stale.c',
    'statements.c',
    'tables.c',
    'upstream.c',
    'view.c',
    'watch.c',
  )
endif
