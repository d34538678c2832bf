#include "slot_view.h"

enum { NAME, PHYSICAL, PLUGIN, PID, RESTART, INACTIVE_SINCE, WAL_STATUS, REASON, ROOM, CAP };

/* Through JSON, a column that this version lacks reads as NULL. */
static const char SLOTS_SQL[] =
    "SELECT slot_name, slot_type = 'physical', plugin, active_pid, restart_lsn,"
    " (to_json(s)->>'inactive_since')::timestamptz(0), to_json(s)->>'wal_status',"
    " to_json(s)->>'invalidation_reason', to_json(s)->>'safe_wal_size',"
    " (SELECT nullif(setting::int8, -1) * 1048576 FROM pg_settings"
    "  WHERE name = 'max_slot_wal_keep_size')"
    " FROM pg_replication_slots s WHERE $1 IN ('', slot_name::text) ORDER BY 1";

static void
read_row(struct slot_view *view, const PGresult *rows, int row, uint64_t wal_end)
{
    *view = (struct slot_view){
        .physical = pg_get_bool(rows, row, PHYSICAL),
        .active_pid = (int)pg_get_int(rows, row, PID),
        .restart_lsn = pg_get_lsn(rows, row, RESTART),
        .room = site_get_amount(rows, row, ROOM),
        .cap = site_get_amount(rows, row, CAP),
    };
    SITE_COPY(view->name, rows, row, NAME);
    SITE_COPY(view->plugin, rows, row, PLUGIN);
    SITE_COPY(view->inactive_since, rows, row, INACTIVE_SINCE);
    SITE_COPY(view->wal_status, rows, row, WAL_STATUS);
    SITE_COPY(view->invalidation_reason, rows, row, REASON);
    view->invalidated = *view->invalidation_reason || strcmp(view->wal_status, "lost") == 0;
    if (view->restart_lsn && !view->invalidated)
        view->retained = site_bytes_between(view->restart_lsn, wal_end);
}

enum wc_status
slot_view_read(struct site *site, const char *name, struct slot_view **views, size_t *count,
               struct wc_error *err)
{
    uint64_t wal_end = 0;
    PGresult *rows = NULL;
    WC_TRY(site_wal_end(site, &wal_end, err));
    WC_TRY(pg_query(&site->source, SLOTS_SQL, PG_PARAMS(name ? name : ""), &rows, err));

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
    report_text(out, "type", view->physical ? "physical" : "logical");
    report_text(out, "plugin", view->plugin);
    report_bool(out, "active", view->active_pid != 0);
    report_integer(out, "active_pid", view->active_pid ? view->active_pid : -1);
    report_text(out, "inactive_since", view->inactive_since);
    report_lsn(out, "restart_lsn", view->restart_lsn);
    report_number(out, "retained_bytes", view->retained);
    report_text(out, "wal_status", view->wal_status);
    report_text(out, "invalidation_reason", view->invalidation_reason);
    report_number(out, "room_bytes", view->room);
    report_number(out, "max_slot_wal_keep_bytes", view->cap);
}
