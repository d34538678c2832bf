/* One process for a node, wherever the processes run: an advisory lock beside the state. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/signals.h"
#include "internal.h"

enum { PATIENCE_MS = 10000, RETRY_MS = 100 };

/* Moves node numbers out of the way of the small keys that applications lock. */
#define LOCK_KEYS INT64_C(0x77616C6300000000)

static const char holder_sql[] =
    "SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND granted AND objsubid = 1"
    " AND (classid::bigint << 32 | objid::bigint) = $1"
    " AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";

enum wc_status
state_is_locked(struct pg *state, int64_t id, bool *is_locked, struct wc_error *err)
{
    struct number_text key = number_text(id ^ LOCK_KEYS);
    char holder[24];
    enum wc_status status =
        pg_query_value(state, holder_sql, PG_PARAMS(key.text), holder, sizeof holder, err);
    *is_locked = status == WC_OK;
    return status == WC_MISSING ? WC_OK : status;
}

enum wc_status
state_lock(struct pg *state, int64_t id, int stale_pid, struct wc_error *err)
{
    struct number_text key = number_text(id ^ LOCK_KEYS);
    int64_t deadline = clock_ms() + PATIENCE_MS;
    char holder[24] = "";
    do {
        char locked[2];
        WC_TRY(pg_query_value(state, "SELECT pg_try_advisory_lock($1::bigint)", PG_PARAMS(key.text),
                              locked, sizeof locked, err));
        if (locked[0] == 't')
            return WC_OK;
        enum wc_status status =
            pg_query_value(state, holder_sql, PG_PARAMS(key.text), holder, sizeof holder, err);
        if (status == WC_OK && strtol(holder, NULL, 10) == stale_pid)
            status =
                pg_query(state, "SELECT pg_terminate_backend($1)", PG_PARAMS(holder), NULL, err);
        if (status != WC_OK && status != WC_MISSING)
            return status;
    } while (clock_ms() < deadline && signals_sleep(RETRY_MS));
    return wc_fail(err, WC_FAILED,
                   "node %" PRId64 " is already running, through backend %s; stop that walcap "
                   "first, or look at its changes with --peek",
                   id, holder);
}
