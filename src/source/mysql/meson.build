walcap_sources += files(
  'charset.c',
  'event.c',
  'gtid.c',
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
    'checks.c',
    'deliver.c',
    'dump.c',
    'groups.c',
    'key_history.c',
    'pending_create.c',
    'snapshot.c',
    'source.c',
    'statements.c',
    'tables.c',
    'upstream.c',
    'view.c',
    'watch.c',
  )
endif
