#include "slot.h"

#include <stdlib.h>

enum wc_status
slot_read(struct pg *source, const struct server *server, const char *name, struct slot *out,
          struct wc_error *err)
{
    int number = server->version->number;
    const char *invalidated = number >= 170000   ? "invalidation_reason IS NOT NULL"
                              : number >= 130000 ? "wal_status = 'lost'"
                                                 : "false";
    char *sql = wc_format("SELECT slot_type = 'physical', %s, active_pid, restart_lsn"
                          " FROM pg_replication_slots WHERE slot_name::text = $1",
                          invalidated);
    PGresult *row;
    enum wc_status status = pg_query(source, sql, PG_PARAMS(name), &row, err);
    free(sql);
    WC_TRY(status);

    bool found = PQntuples(row) > 0;
    if (found)
        *out = (struct slot){
            .physical = pg_get_bool(row, 0, 0),
            .invalidated = pg_get_bool(row, 0, 1),
            .active_pid = (int)pg_get_int(row, 0, 2),
            .restart_lsn = pg_get_lsn(row, 0, 3),
        };
    PQclear(row);
    return found ? WC_OK : wc_fail(err, WC_MISSING, "the source has no slot \"%s\"", name);
}

static bool
failed_with(const struct pg *source, const char *sqlstate)
{
    return strcmp(source->sqlstate, sqlstate) == 0;
}

enum wc_status
slot_create(struct pg *source, const struct server *server, const char *name, bool reserve,
            struct wc_error *err)
{
    WC_TRY(slot_check_name(name, err));
    const char *sql = reserve && server->version->number >= 90600
                          ? "SELECT pg_create_physical_replication_slot($1, true)"
                          : "SELECT pg_create_physical_replication_slot($1)";
    if (pg_query(source, sql, PG_PARAMS(name), NULL, err) == WC_OK)
        return WC_OK;

    wc_context(err, "cannot create slot \"%s\"", name);
    if (err->cause == WC_CAUSE_NO_FREE_SLOT)
        return wc_remedy(err, "drop a slot that is not used (walcap slot list), "
                              "or raise max_replication_slots and restart the server");
    if (failed_with(source, "42501"))
        return wc_remedy(err, "as a superuser, run: ALTER ROLE %s REPLICATION", server->role);
    return err->status;
}

enum wc_status
slot_make_durable(struct pg *source, const struct server *server, const char *name, uint64_t lsn,
                  struct wc_error *err)
{
    int version = server->version->number;
    if (version < 90600)
        return WC_OK;
    char *sql = wc_format("SELECT pg_drop_replication_slot($1),"
                          " pg_create_physical_replication_slot($1, true)"
                          " FROM pg_control_checkpoint() WHERE %s <= '" LSN_FMT "'",
                          version < 100000 ? "redo_location" : "redo_lsn", LSN_ARGS(lsn));
    enum wc_status status = pg_query(source, sql, PG_PARAMS(name), NULL, err);
    free(sql);
    return status == WC_OK ? WC_OK : wc_context(err, "cannot create slot \"%s\"", name);
}

enum wc_status
slot_drop(struct pg *source, const char *name, struct wc_error *err)
{
    /* The server would cut a long name short, and so drop another slot. */
    WC_TRY(slot_check_name(name, err));
    if (pg_query(source, "SELECT pg_drop_replication_slot($1)", PG_PARAMS(name), NULL, err) ==
        WC_OK)
        return WC_OK;

    if (failed_with(source, "42704"))
        return wc_fail(err, WC_MISSING, "the source has no slot \"%s\"", name);
    wc_context(err, "cannot drop slot \"%s\"", name);
    return failed_with(source, "55006") ? wc_remedy(err, "stop what uses it first") : err->status;
}
