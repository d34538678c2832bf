#include "slot_view.h"

enum { NAME, PHYSICAL, PLUGIN, PID, RESTART, INACTIVE_SINCE, WAL_STATUS, REASON, ROOM, CAP };
enum { DATABASE = CAP + 1, TEMPORARY, TWO_PHASE, CONFIRMED, XMIN_AGE, FREEZE_AGE };

/* Through JSON, a column that this version lacks reads as NULL. */
static const char SLOTS_SQL[] =
    "SELECT slot_name, slot_type = 'physical', plugin, active_pid, restart_lsn,"
    " (to_json(s)->>'inactive_since')::timestamptz(0), to_json(s)->>'wal_status',"
    " to_json(s)->>'invalidation_reason', to_json(s)->>'safe_wal_size',"
    " (SELECT nullif(setting::int8, -1) * 1048576 FROM pg_settings"
    "  WHERE name = 'max_slot_wal_keep_size'),"
    " database, to_json(s)->>'temporary', to_json(s)->>'two_phase',"
    " to_json(s)->>'confirmed_flush_lsn', age(catalog_xmin),"
    " current_setting('autovacuum_freeze_max_age')"
    " FROM pg_replication_slots s WHERE $1 IN ('', slot_name::text) ORDER BY 1";

static void
read_row(struct slot_view *view, const PGresult *rows, int row, uint64_t wal_end)
{
    *view = (struct slot_view){
        .physical = pg_get_bool(rows, row, PHYSICAL),
        .active_pid = (int)pg_get_int(rows, row, PID),
        .restart_lsn = pg_get_lsn(rows, row, RESTART),
        .room = connections_get_amount(rows, row, ROOM),
        .cap = connections_get_amount(rows, row, CAP),
        .temporary = pg_get_bool(rows, row, TEMPORARY),
        .two_phase = pg_get_bool(rows, row, TWO_PHASE),
        .confirmed_lsn = pg_get_lsn(rows, row, CONFIRMED),
        .xmin_age = connections_get_amount(rows, row, XMIN_AGE),
        .freeze_age = connections_get_amount(rows, row, FREEZE_AGE),
    };
    view->unconfirmed =
        view->confirmed_lsn ? connections_bytes_between(view->confirmed_lsn, wal_end) : NAN;
    COPY_FIELD(view->database, rows, row, DATABASE);
    COPY_FIELD(view->name, rows, row, NAME);
    COPY_FIELD(view->plugin, rows, row, PLUGIN);
    COPY_FIELD(view->inactive_since, rows, row, INACTIVE_SINCE);
    COPY_FIELD(view->wal_status, rows, row, WAL_STATUS);
    COPY_FIELD(view->invalidation_reason, rows, row, REASON);
    view->invalidated = *view->invalidation_reason || strcmp(view->wal_status, "lost") == 0;
    if (view->restart_lsn && !view->invalidated)
        view->retained = connections_bytes_between(view->restart_lsn, wal_end);
}

enum wc_status
slot_view_read(struct connections *connections, const char *name, struct slot_view **views,
               size_t *count, struct wc_error *err)
{
    uint64_t wal_end = 0;
    PGresult *rows = NULL;
    WC_TRY(connections_wal_end(connections, &wal_end, err));
    WC_TRY(pg_query(&connections->source, SLOTS_SQL, PG_PARAMS(name ? name : ""), &rows, err));

    *count = (size_t)PQntuples(rows);
    *views = wc_alloc(*count * sizeof **views);
    for (int row = 0; row < PQntuples(rows); row++)
        read_row(&(*views)[row], rows, row, wal_end);
    PQclear(rows);
    return WC_OK;
}

void
slot_view_put_json(struct wc_buf *out, const struct slot_view *view)
{
    json_text(out, "type", view->physical ? "physical" : "logical");
    json_text(out, "plugin", view->plugin);
    json_bool(out, "active", view->active_pid != 0);
    json_count(out, "active_pid", view->active_pid ? view->active_pid : -1);
    json_text(out, "inactive_since", view->inactive_since);
    json_lsn(out, "restart_lsn", view->restart_lsn);
    json_number(out, "retained_bytes", view->retained);
    json_text(out, "wal_status", view->wal_status);
    json_text(out, "invalidation_reason", view->invalidation_reason);
    json_number(out, "room_bytes", view->room);
    json_number(out, "max_slot_wal_keep_bytes", view->cap);
    if (view->physical)
        return;
    json_text(out, "database", view->database);
    json_bool(out, "temporary", view->temporary);
    json_bool(out, "two_phase", view->two_phase);
    json_lsn(out, "confirmed_flush_lsn", view->confirmed_lsn);
    json_number(out, "unconfirmed_bytes", view->unconfirmed);
    json_number(out, "catalog_xmin_age", view->xmin_age);
}
