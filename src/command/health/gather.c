/* Gathers the evidence on slots. Without pg_monitor every query still works, but shows less. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/signals.h"
#include "health.h"

enum { PROBE_PAUSE_MS = 50 };

/* pg_stat_activity leaves out WAL senders before 10; the function behind it does not. */
static const char HOLDER_SQL[] =
    "SELECT pg_get_userbyid(a.usesysid), a.application_name,"
    " CASE a.client_port WHEN -1 THEN 'a local socket' ELSE host(a.client_addr) END,"
    " coalesce(r.state, a.state), a.backend_start::timestamptz(0)"
    " FROM pg_stat_get_activity($1) a LEFT JOIN pg_stat_replication r USING (pid)";

enum { KIND, XID, XID_AGE, PID, DATABASE_OID, DATABASE, USER, STATE, GID, QUERY, SECONDS };

/*
 * The first column is an enum transaction_kind. A query in a SQL_ASCII database may not convert to
 * UTF-8. A standby's snapshot is all that it knows of the primary's transactions.
 */
static const char TRANSACTIONS_SQL[] =
    "SELECT 1, backend_xid, age(backend_xid), pid, datid, datname, usename, state, NULL,"
    "  CASE WHEN state IS NULL THEN NULL WHEN getdatabaseencoding() <> 'SQL_ASCII' THEN query"
    "   ELSE encode(convert_to(query, 'SQL_ASCII'), 'escape') END,"
    "  extract(epoch FROM clock_timestamp() - xact_start)"
    " FROM pg_stat_activity WHERE backend_xid IS NOT NULL"
    " UNION ALL"
    " SELECT 2, transaction, age(transaction), NULL, d.oid, database, x.owner, NULL,"
    "  quote_literal(gid), NULL, extract(epoch FROM clock_timestamp() - prepared)"
    " FROM pg_prepared_xacts x JOIN pg_database d ON d.datname = x.database"
    " UNION ALL"
    " SELECT 3, oldest, age(oldest), NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL"
    " FROM txid_current_snapshot() s,"
    "  LATERAL (SELECT (txid_snapshot_xmin(s) % 4294967296)::text::xid AS oldest) o"
    " WHERE pg_is_in_recovery() AND txid_snapshot_xmin(s) < txid_snapshot_xmax(s)"
    " ORDER BY 3 DESC, 1 DESC";

static enum wc_status
read_slot(struct connections *connections, struct health *health, struct wc_error *err)
{
    struct slot_view *views = NULL;
    size_t count = 0;
    WC_TRY(slot_view_read(connections, health->name, &views, &count, err));
    health->exists = count > 0;
    health->slot = count > 0 ? *views : (struct slot_view){0};
    free(views);
    return WC_OK;
}

static enum wc_status
read_owner(struct connections *connections, struct health *health, struct wc_error *err)
{
    uint64_t wal_end = 0;
    WC_TRY(connections_read_nodes(connections, err));
    WC_TRY(connections_wal_end(connections, &wal_end, err));
    const struct node *node = connections_owner(connections, health->name);
    health->owned = node != NULL;
    if (node)
        health->lag = lag_of(node, wal_end, connections->settings->stale_after_ms);
    if (node && !health->slot.active_pid)
        lag_set_holder(&health->lag, false);
    else if (node)
        health->lag.holder = HOLDER_PRESENT;
    health->passed_restart = node && health->slot.restart_lsn > node->restart;

    int version = connections->server.version->number;
    uint64_t redo = 0;
    if (node && health->slot.active_pid && version >= 90600)
        WC_TRY(server_select_lsn(&connections->source,
                                 version >= 100000 ? "redo_lsn FROM pg_control_checkpoint()"
                                                   : "redo_location FROM pg_control_checkpoint()",
                                 &redo, err));
    /* 9.5 does not show its checkpoint. */
    if (node && health->slot.active_pid && version < 90600 &&
        !connections->server.wal_level_logical)
        redo = node->restart;
    health->is_at_checkpoint = redo != 0 && health->slot.restart_lsn == redo;
    return WC_OK;
}

/* The slot is read first: it follows the node's row, so an older row could seem to be passed. */
static enum wc_status
look(struct connections *connections, struct health *health, struct wc_error *err)
{
    /* A node lets go of its slot for a moment whenever it streams from another position. */
    enum { SECOND_LOOKS = 3, SECOND_LOOK_MS = 100 };
    WC_TRY(read_slot(connections, health, err));
    for (int i = 0; i < SECOND_LOOKS && health->exists && !health->slot.active_pid; i++) {
        signals_sleep(SECOND_LOOK_MS);
        WC_TRY(read_slot(connections, health, err));
    }
    return health->owned ? read_owner(connections, health, err) : WC_OK;
}

static enum wc_status
read_holder(struct connections *connections, struct health *health, struct wc_error *err)
{
    struct holder *holder = &health->holder;
    char pid[16];
    PGresult *row = NULL;
    snprintf(pid, sizeof pid, "%d", health->slot.active_pid);
    WC_TRY(pg_query(&connections->source, HOLDER_SQL, PG_PARAMS(pid), &row, err));
    if (PQntuples(row) > 0) {
        COPY_FIELD(holder->user, row, 0, 0);
        COPY_FIELD(holder->application, row, 0, 1);
        COPY_FIELD(holder->address, row, 0, 2);
        COPY_FIELD(holder->state, row, 0, 3);
        COPY_FIELD(holder->since, row, 0, 4);
    }
    PQclear(row);
    return WC_OK;
}

/*
 * A logical slot waits for every transaction. A node waits for those of its database, and shows
 * that it does by a restart position behind its position; one that began later cannot be the cause.
 */
static bool
pins(const struct health *health, const struct open_transaction *transaction, uint32_t database_oid)
{
    const struct node *node = &health->lag.node;
    if (!health->exists || health->slot.invalidated)
        return false;
    if (!health->slot.physical)
        return true;
    if (!health->owned || node->restart >= node->position)
        return false;
    if (transaction->kind == TRANSACTION_ON_PRIMARY)
        return true;
    bool began_later =
        transaction->kind == TRANSACTION_OPEN && transaction->seconds < node->seconds_since_write;
    return database_oid == node->database_oid && !began_later;
}

static void
read_transaction(struct open_transaction *out, const PGresult *rows, int row)
{
    *out = (struct open_transaction){
        .kind = (enum transaction_kind)pg_get_int(rows, row, KIND),
        .xid = (uint32_t)pg_get_int(rows, row, XID),
        .xid_age = pg_get_int(rows, row, XID_AGE),
        .pid = (int)pg_get_int(rows, row, PID),
        .seconds = connections_get_amount(rows, row, SECONDS),
    };
    COPY_FIELD(out->database, rows, row, DATABASE);
    COPY_FIELD(out->user, rows, row, USER);
    COPY_FIELD(out->state, rows, row, STATE);
    COPY_FIELD(out->gid, rows, row, GID);
    COPY_FIELD(out->query, rows, row, QUERY);
}

static enum wc_status
read_transactions(struct connections *connections, struct health *health, struct wc_error *err)
{
    PGresult *rows = NULL;
    WC_TRY(pg_query(&connections->source, TRANSACTIONS_SQL, NULL, &rows, err));
    for (int row = 0; row < PQntuples(rows) && !health->pinning.pins_slot; row++) {
        struct open_transaction each;
        read_transaction(&each, rows, row);
        each.pins_slot = pins(health, &each, (uint32_t)pg_get_int(rows, row, DATABASE_OID));
        if (row == 0)
            health->oldest = each;
        if (each.pins_slot)
            health->pinning = each;
    }
    PQclear(rows);
    return WC_OK;
}

static enum wc_status
switch_wal(struct connections *connections, uint64_t *lsn, struct wc_error *err)
{
    if (connections->server.standby)
        return wc_fail(err, WC_FAILED,
                       "--probe switches WAL, which a standby cannot do; leave it out, switch on "
                       "the primary and look again");

    int number = connections->server.version->number;
    const char *function = number >= 100000 ? "pg_switch_wal()" : "pg_switch_xlog()";
    /* A switch does nothing to a segment that is still empty, so a commit goes in first. */
    char *sql = wc_format("BEGIN; SELECT txid_current(); COMMIT; SELECT %s", function);
    PGresult *row = NULL;
    enum wc_status status = pg_query(&connections->source, sql, NULL, &row, err);
    free(sql);
    if (status == WC_OK) {
        *lsn = pg_get_lsn(row, 0, 0);
        PQclear(row);
        return WC_OK;
    }

    wc_context(err, "--probe cannot switch WAL");
    if (strcmp(connections->source.sqlstate, "42501") != 0)
        return status;
    if (number < 90600)
        return wc_remedy(err, "on 9.5 only a superuser can");
    return wc_remedy(err, "as a superuser, run: GRANT EXECUTE ON FUNCTION %s TO %s", function,
                     connections->server.role);
}

/* Returns whether the probe has nothing more to wait for. */
static bool
probe_update(struct health *health, int64_t started)
{
    struct probe *probe = &health->probe;
    if (probe->slot_moved && (probe->position_moved || !health->owned))
        return true;
    /* A logical slot's restart position follows only with the server's next list of transactions.
     */
    probe->slot_moved =
        WC_MAX(health->slot.restart_lsn, health->slot.confirmed_lsn) >= probe->switched_at;
    probe->position_moved = health->owned && health->lag.node.position >= probe->switched_at;
    /* A node that follows pages keeps its slot at a checkpoint, whose WAL the server keeps anyway.
     */
    probe->slot_moved |= probe->position_moved && health->is_at_checkpoint;
    probe->seconds = (double)(clock_ms() - started) / 1000;
    return !health->slot.active_pid;
}

static enum wc_status
probe_all(struct connections *connections, struct health *slots, size_t count, struct wc_error *err)
{
    uint64_t switched_at = 0;
    WC_TRY(switch_wal(connections, &switched_at, err));
    int64_t started = clock_ms();

    for (bool done = false;
         !done && clock_ms() - started < connections->settings->probe_timeout_ms;) {
        signals_sleep(PROBE_PAUSE_MS);
        done = true;
        for (struct health *health = slots; health < slots + count; health++) {
            WC_TRY(look(connections, health, err));
            health->probe.switched_at = switched_at;
            done &= probe_update(health, started);
        }
    }
    return WC_OK;
}

static enum wc_status
measure_growth(struct connections *connections, struct health *slots, size_t count,
               struct wc_error *err)
{
    int64_t started = clock_ms();
    for (size_t i = 0; i < count; i++)
        WC_TRY(read_slot(connections, &slots[i], err));
    signals_sleep(connections->settings->sample_ms);

    for (struct health *health = slots; health < slots + count; health++) {
        double before = health->slot.retained;
        WC_TRY(read_slot(connections, health, err));
        double seconds = (double)WC_MAX(clock_ms() - started, 1) / 1000;
        health->growth = round((health->slot.retained - before) / seconds) + 0.0; /* not -0 */
    }
    return WC_OK;
}

enum wc_status
health_gather(struct connections *connections, struct health *slots, size_t count,
              struct wc_error *err)
{
    for (size_t i = 0; i < count; i++)
        slots[i].growth = NAN;
    if (connections->settings->sample_ms > 0)
        WC_TRY(measure_growth(connections, slots, count, err));
    if (connections->settings->probe)
        WC_TRY(probe_all(connections, slots, count, err));

    for (struct health *health = slots; health < slots + count; health++) {
        WC_TRY(look(connections, health, err));
        if (health->slot.active_pid)
            WC_TRY(read_holder(connections, health, err));
        WC_TRY(read_transactions(connections, health, err));
    }
    return WC_OK;
}
