#include "barrier.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/signals.h"

enum { LOOK_EVERY_MS = 50, QUIET_MS = 200, REMIND_EVERY_MS = 60000 };

/*
 * The queries run in this order, since a transaction that prepares shows in the second one's view
 * before it leaves the first one's. Each gives a description of the oldest that is older than $1.
 */
static const char *const primary_sql[] = {
    "SELECT format('backend %s (transaction %s, user %s) to commit or roll back', pid, backend_xid,"
    " usename) FROM pg_stat_activity WHERE age(backend_xid) > age($1::xid)"
    " AND ($2 OR datname = current_database()) ORDER BY age(backend_xid) DESC LIMIT 1",
    "SELECT format('prepared transaction %L (%s) to get COMMIT PREPARED or ROLLBACK PREPARED', gid,"
    " transaction) FROM pg_prepared_xacts WHERE age(transaction) > age($1::xid)"
    " AND ($2 OR database = current_database()) ORDER BY age(transaction) DESC LIMIT 1",
};

/* A standby knows only the xids of its primary's transactions. */
static const char standby_sql[] =
    "SELECT format('transaction %s of the primary to commit or roll back', oldest)"
    " FROM (SELECT (txid_snapshot_xmin(txid_current_snapshot()) % 4294967296)::text::xid)"
    " AS snapshot (oldest) WHERE age(oldest) > age($1::xid) AND $2::bool IS NOT NULL";

enum wc_status
fail_stopped_early(struct wc_error *err)
{
    return wc_fail(err, WC_FAILED,
                   "stopped before the node's start was stored; nothing has changed");
}

enum wc_status
barrier_next_xid(struct link *link, uint32_t *xid, struct wc_error *err)
{
    PGresult *row = NULL;
    WC_TRY(pg_query(&link->source, "SELECT age('3'::xid)::int8 + 3", NULL, &row, err));
    *xid = (uint32_t)pg_get_int(row, 0, 0);
    PQclear(row);
    return WC_OK;
}

/* WC_MISSING when there is none. */
static enum wc_status
find_older(struct link *link, const char *const *params, char *text, size_t size,
           struct wc_error *err)
{
    if (link->server.standby)
        return pg_query_value(&link->source, standby_sql, params, text, size, err);
    enum wc_status status = WC_MISSING;
    for (size_t i = 0; i < ARRAY_LEN(primary_sql) && status == WC_MISSING; i++)
        status = pg_query_value(&link->source, primary_sql[i], params, text, size, err);
    return status;
}

enum wc_status
barrier_wait(struct link *link, uint32_t xid, bool all_databases, struct wc_error *err)
{
    char xid_text[16];
    char named[512] = "";
    snprintf(xid_text, sizeof xid_text, "%u", xid);
    int64_t started = clock_ms();
    int64_t named_at = started;
    for (;;) {
        char older[sizeof named];
        enum wc_status status = find_older(link, PG_PARAMS(xid_text, all_databases ? "t" : "f"),
                                           older, sizeof older, err);
        if (status != WC_OK)
            return status == WC_MISSING ? WC_OK : status;
        if (clock_ms() - started >= QUIET_MS &&
            (strcmp(older, named) != 0 || clock_ms() - named_at >= REMIND_EVERY_MS)) {
            log_info("waiting for %s: it began before the node's start", older);
            memcpy(named, older, sizeof named);
            named_at = clock_ms();
        }
        if (!signals_sleep(LOOK_EVERY_MS))
            return fail_stopped_early(err);
    }
}
