/*
 * MySQL and MariaDB cannot share a snapshot, so all readers must start while nothing commits. That
 * is first tried without a lock and checked afterwards, and then done under a short lock.
 */
#include "snapshot.h"

#include <mysql.h>
#include <mysqld_error.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/signals.h"
#include "sql/mysql/connect.h"

enum { QUIET_ATTEMPTS = 20, LOCK_WAIT_SECONDS = 3, LOCK_ATTEMPTS = 3, LOCK_PAUSE_MS = 1000 };

static enum wc_status
run(struct db *db, const char *sql, struct wc_error *err)
{
    return db_run(db, sql, NULL, NULL, err);
}

static enum wc_status
start_readers(const struct snapshot *snapshot, struct wc_error *err)
{
    for (size_t i = 0; i < snapshot->reader_count; i++)
        WC_TRY(run(snapshot->readers[i], "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY",
                   err));
    return WC_OK;
}

/* MariaDB tells each snapshot's place in the binlog, as two names and values. */
enum { PLACE_FILE = 1, PLACE_OFFSET = 3, PLACE_SIZE };

static enum wc_status
add_place(struct db *reader, struct string_list *places, struct wc_error *err)
{
    WC_TRY(upstream_list(reader, "SHOW STATUS LIKE 'binlog_snapshot_%'", NULL, 2, places, err));
    if (places->count == 0 || places->count % PLACE_SIZE != 0)
        return wc_fail(err, WC_UNSUPPORTED, "the source does not tell a snapshot's position");
    return WC_OK;
}

/* With must_agree, WC_NEW_SNAPSHOT unless all readers are at one place. */
static enum wc_status
read_place(struct upstream *upstream, struct snapshot *snapshot, bool must_agree,
           struct wc_error *err)
{
    struct string_list places = {0};
    enum wc_status status = WC_OK;
    for (size_t i = 0; i < (must_agree ? snapshot->reader_count : 1) && status == WC_OK; i++)
        status = add_place(snapshot->readers[i], &places, err);
    for (size_t i = PLACE_SIZE; i < places.count && status == WC_OK; i++)
        if (strcmp(places.items[i], places.items[i % PLACE_SIZE]) != 0)
            status = WC_NEW_SNAPSHOT;
    if (status == WC_OK && places.items)
        status = upstream_position_at(upstream, places.items[PLACE_FILE],
                                      places.items[PLACE_OFFSET], &snapshot->seen, err);
    string_list_free(&places);
    return status;
}

/* A commit owns its GTID from before it is visible until that counts as executed. */
static enum wc_status
check_nothing_committed(struct upstream *upstream, const struct gtid_set *before,
                        struct wc_error *err)
{
    struct string_list owned = {0};
    struct gtid_set after = {0};
    enum wc_status status =
        upstream_list(upstream->db, "SELECT @@GLOBAL.gtid_owned", NULL, 1, &owned, err);
    if (status == WC_OK)
        status = upstream_executed(upstream, &after, err);
    if (status == WC_OK && !(string_list_has(&owned, "") && gtid_set_covers(before, &after)))
        status = WC_NEW_SNAPSHOT;
    string_list_free(&owned);
    gtid_set_free(&after);
    return status;
}

static enum wc_status
take_quietly(struct upstream *upstream, struct snapshot *snapshot, struct wc_error *err)
{
    if (upstream->vendor == VENDOR_MARIADB) {
        WC_TRY(start_readers(snapshot, err));
        return read_place(upstream, snapshot, true, err);
    }
    WC_TRY(upstream_executed(upstream, &snapshot->seen, err));
    WC_TRY(start_readers(snapshot, err));
    return check_nothing_committed(upstream, &snapshot->seen, err);
}

static enum wc_status
limit_lock_wait(struct db *db, struct wc_error *err)
{
    char *sql = wc_format("SET SESSION lock_wait_timeout = %d", LOCK_WAIT_SECONDS);
    enum wc_status status = run(db, sql, err);
    free(sql);
    return status;
}

static enum wc_status
lock_tables(struct db *db, const char *database, const struct string_list *names,
            struct wc_error *err)
{
    struct wc_buf sql = {0};
    for (size_t i = 0; i < names->count; i++) {
        wc_buf_puts(&sql, i == 0 ? "LOCK TABLES " : ", ");
        dialect_put_table(db_dialect(db), database, names->items[i], &sql);
        wc_buf_puts(&sql, " READ");
    }
    enum wc_status status = names->count > 0 ? run(db, wc_buf_text(&sql), err) : WC_OK;
    wc_buf_free(&sql);
    return status;
}

static enum wc_status
explain_lock_failure(enum wc_status status, const char *privileges, struct wc_error *err)
{
    if (status == WC_OK)
        return WC_OK;
    wc_context(err, "cannot pause the source's writers to take a snapshot");
    return status == WC_RETRY
               ? wc_remedy(err, "end its long statements and transactions")
               : wc_remedy(err, "run GRANT %s ON *.* TO the user of --source", privileges);
}

/* Hosted servers deny the global lock. A lock of the tables also waits for open transactions. */
static enum wc_status
pause_writers(struct upstream *upstream, const struct snapshot *snapshot, struct wc_error *err)
{
    WC_TRY(limit_lock_wait(upstream->db, err));
    enum wc_status status = run(upstream->db, "FLUSH TABLES WITH READ LOCK", err);
    unsigned code = mysql_errno(db_mysql(upstream->db));
    if (status != WC_OK && snapshot->unversioned.count == 0 &&
        (code == ER_SPECIFIC_ACCESS_DENIED_ERROR || code == ER_ACCESS_DENIED_ERROR))
        status = lock_tables(upstream->db, upstream->database, &snapshot->tables, err);
    return explain_lock_failure(status, "RELOAD", err);
}

static enum wc_status
lock_all(struct upstream *upstream, const struct snapshot *snapshot, struct wc_error *err)
{
    WC_TRY(pause_writers(upstream, snapshot, err));
    if (!snapshot->guard)
        return WC_OK;
    return explain_lock_failure(
        lock_tables(snapshot->guard, upstream->database, &snapshot->unversioned, err),
        "LOCK TABLES", err);
}

static enum wc_status
take_under_lock(struct upstream *upstream, struct snapshot *snapshot, struct wc_error *err)
{
    log_info("pausing the source's writers for a moment, to take one snapshot");
    enum wc_status status = lock_all(upstream, snapshot, err);

    /* A busy server may not grant a lock in time, so its writers go on before the next try. */
    for (int i = 1; i < LOCK_ATTEMPTS && status == WC_RETRY; i++) {
        WC_TRY(run(upstream->db, "UNLOCK TABLES", err));
        if (signals_sleep(LOCK_PAUSE_MS))
            status = lock_all(upstream, snapshot, err);
    }
    WC_TRY(status);
    WC_TRY(start_readers(snapshot, err));
    if (upstream->vendor == VENDOR_MYSQL)
        WC_TRY(upstream_executed(upstream, &snapshot->seen, err));
    WC_TRY(run(upstream->db, "UNLOCK TABLES", err));
    return upstream->vendor == VENDOR_MYSQL ? WC_OK : read_place(upstream, snapshot, false, err);
}

enum wc_status
snapshot_take(struct upstream *upstream, size_t readers, struct snapshot *snapshot,
              struct wc_error *err)
{
    snapshot->reader_count = readers;
    snapshot->readers = wc_alloc(readers * sizeof(struct db *));
    for (size_t i = 0; i < readers; i++) {
        WC_TRY(upstream_connect(upstream->settings, &snapshot->readers[i], err));
        WC_TRY(run(snapshot->readers[i], "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ",
                   err));
    }
    for (size_t i = 0; i < snapshot->unversioned.count; i++)
        log_warning("the engine of %s.%s has no snapshots, so its writers wait until the copy ends",
                    upstream->database, snapshot->unversioned.items[i]);
    if (snapshot->unversioned.count > 0) {
        WC_TRY(upstream_connect(upstream->settings, &snapshot->guard, err));
        WC_TRY(limit_lock_wait(snapshot->guard, err));
    }

    enum wc_status status = WC_NEW_SNAPSHOT;
    for (int i = 0; i < QUIET_ATTEMPTS && status == WC_NEW_SNAPSHOT && !snapshot->guard; i++)
        status = take_quietly(upstream, snapshot, err);
    return status == WC_NEW_SNAPSHOT ? take_under_lock(upstream, snapshot, err) : status;
}

void
snapshot_close(struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->reader_count; i++)
        db_close(snapshot->readers[i]);
    free(snapshot->readers);
    db_close(snapshot->guard);
    string_list_free(&snapshot->tables);
    string_list_free(&snapshot->unversioned);
    gtid_set_free(&snapshot->seen);
}
