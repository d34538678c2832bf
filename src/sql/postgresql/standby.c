/*
 * Tells a standby's primary from a clone of it. They share the system identifier, and timelines do
 * not decide: a standby shows a new one only some time after a failover, and a clone that was
 * started from a disk snapshot keeps the old one. So a clone must show that the two have parted.
 */
#include "standby.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/signals.h"
#include "postgres/pg.h"

enum { PAUSE_MS = 100, RECONNECT_MS = 2000, PATIENCE_MS = 10000 };
enum { HAS_CONTROL_FUNCTIONS = 90600, SAYS_WAL = 100000 };

struct numbers {
    int64_t *values;
    size_t count;
};

static enum wc_status
take_numbers(void *context, const struct wf_datum *row, struct wc_error *err)
{
    (void)err;
    const struct numbers *numbers = context;
    for (size_t i = 0; i < numbers->count; i++)
        numbers->values[i] = strtoll(field_text(&row[i]), NULL, 10);
    return WC_OK;
}

/* One row of integers, with 0 for NULL. */
static enum wc_status
ask(struct db *db, const char *sql, int64_t *values, size_t count, struct wc_error *err)
{
    memset(values, 0, count * sizeof *values);
    return db_query(db, sql, NULL, take_numbers, &(struct numbers){values, count}, err);
}

static int
version_of(struct db *db)
{
    return PQserverVersion(db_pg(db)->conn);
}

/* Zeros before 9.6, and where the right to the pg_control functions has been revoked. */
static enum wc_status
ask_control(struct db *db, const char *sql, int64_t *values, size_t count, struct wc_error *err)
{
    memset(values, 0, count * sizeof *values);
    if (version_of(db) < HAS_CONTROL_FUNCTIONS)
        return WC_OK;
    return ask(db, sql, values, count, err) == WC_RETRY ? WC_RETRY : WC_OK;
}

enum wc_status
pg_lineage_read(struct db *db, struct pg_lineage *out, struct wc_error *err)
{
    static const char sql[] =
        "SELECT pg_is_in_recovery()::int, oid FROM pg_database WHERE datname = current_database()";
    static const char standby_sql[] = "SELECT greatest(timeline_id, min_recovery_end_timeline,"
                                      " (SELECT received_tli FROM pg_stat_wal_receiver))"
                                      " FROM pg_control_checkpoint(), pg_control_recovery()";
#define TIMELINE_OF(file) "SELECT ('x' || substr(" file ", 1, 8))::bit(32)::int8"
    const char *primary_sql = version_of(db) >= SAYS_WAL
                                  ? TIMELINE_OF("pg_walfile_name(pg_current_wal_lsn())")
                                  : TIMELINE_OF("pg_xlogfile_name(pg_current_xlog_location())");
    int64_t facts[2], system_id, timeline;
    WC_TRY(ask(db, sql, facts, 2, err));
    WC_TRY(
        ask_control(db, "SELECT system_identifier FROM pg_control_system()", &system_id, 1, err));
    WC_TRY(ask_control(db, facts[0] ? standby_sql : primary_sql, &timeline, 1, err));
    *out =
        (struct pg_lineage){facts[0], (uint32_t)facts[1], (uint64_t)system_id, (uint32_t)timeline};
    return WC_OK;
}

#define MICROS(time) "(extract(epoch FROM " time ") * 1000000)::int8"

/* A mark says that all WAL before its LSN was written before its time, so the LSN is read first. */
enum { MARK_LSN, MARK_TIME, INSERTED, SENDERS, TARGET_WIDTH };

static enum wc_status
look_at_target(struct db *db, int64_t *look, struct wc_error *err)
{
#define NOW MICROS("clock_timestamp()")
#define TARGET_SQL(flushed, inserted)                                                              \
    "SELECT " flushed " - '0/0', " NOW ", " inserted " - '0/0', count(*) FROM pg_stat_replication"
    return ask(db,
               version_of(db) >= SAYS_WAL
                   ? TARGET_SQL("pg_current_wal_flush_lsn()", "pg_current_wal_insert_lsn()")
                   : TARGET_SQL("pg_current_xlog_location()", "pg_current_xlog_insert_location()"),
               look, TARGET_WIDTH, err);
}

/* The time is in whole seconds, and is taken a moment before the redo position. */
static enum wc_status
read_checkpoint_mark(struct db *db, int64_t *mark, struct wc_error *err)
{
#define CHECKPOINT_SQL(redo)                                                                       \
    "SELECT " redo " - '0/0', " MICROS("checkpoint_time + '2 s'") " FROM pg_control_checkpoint()"
    return ask_control(db,
                       version_of(db) >= SAYS_WAL ? CHECKPOINT_SQL("redo_lsn")
                                                  : CHECKPOINT_SQL("redo_location"),
                       mark, MARK_TIME + 1, err);
}

/* The last commit's time is read first, so that the commit is before REPLAYED. */
enum { COMMIT_TIME, REPLAYED, RECEIVED, STREAMS, SOURCE_WIDTH };

static enum wc_status
look_at_source(struct db *db, int64_t *look, struct wc_error *err)
{
    bool says_wal = version_of(db) >= SAYS_WAL;
    char *sql = wc_format(
        "SELECT " MICROS("pg_last_xact_replay_timestamp()") ", %s - '0/0', %s - '0/0', %s",
        says_wal ? "pg_last_wal_replay_lsn()" : "pg_last_xlog_replay_location()",
        says_wal ? "pg_last_wal_receive_lsn()" : "pg_last_xlog_receive_location()",
        version_of(db) >= HAS_CONTROL_FUNCTIONS ? "(SELECT count(*) FROM pg_stat_wal_receiver)"
                                                : "0");
    enum wc_status status = ask(db, sql, look, SOURCE_WIDTH, err);
    free(sql);
    look[RECEIVED] = WC_MAX(look[RECEIVED], look[REPLAYED]);
    return status;
}

/* The source has a commit at a place that the target had filled before that commit was made. */
static bool
contradicts(const int64_t *source, const int64_t *mark)
{
    return source[COMMIT_TIME] > mark[MARK_TIME] && source[REPLAYED] < mark[MARK_LSN];
}

/*
 * An idle source proves nothing by its WAL. But one that streams from the target would have a
 * sender there. A broken cascade has none either, so that counts only for a target on another
 * timeline. A stream that stands still proves nothing: at a new timeline it waits for the replay.
 */
static enum wc_status
watch(struct db *source, struct db *target, bool is_promoted, bool *parted, struct wc_error *err)
{
    int64_t first[TARGET_WIDTH], checkpoint[TARGET_WIDTH];
    WC_TRY(look_at_target(target, first, err));
    WC_TRY(read_checkpoint_mark(target, checkpoint, err));
    int64_t started_ms = clock_ms();
    int64_t in_doubt_ms = started_ms;
    for (;;) {
        int64_t ours[SOURCE_WIDTH], theirs[TARGET_WIDTH];
        int64_t now_ms = clock_ms();
        WC_TRY(look_at_source(source, ours, err));
        WC_TRY(look_at_target(target, theirs, err));
        if (!ours[STREAMS] || theirs[SENDERS] > 0)
            in_doubt_ms = clock_ms();
        int64_t received = ours[RECEIVED];
        bool streams_from_another = now_ms - in_doubt_ms >= RECONNECT_MS;
        *parted = received > theirs[INSERTED] || contradicts(ours, first) ||
                  contradicts(ours, checkpoint) || (is_promoted && streams_from_another);
        if (*parted || received >= first[MARK_LSN] || now_ms - started_ms >= PATIENCE_MS)
            return WC_OK;
        if (!signals_sleep(PAUSE_MS))
            return wc_fail(err, WC_RETRY, "stopped before the target was checked");
    }
}

static bool
are_related(struct db *source, const struct pg_lineage *ours, struct db *target,
            const struct pg_lineage *theirs)
{
    int per_major = version_of(source) >= SAYS_WAL ? 10000 : 100;
    if (ours->database_oid != theirs->database_oid)
        return false;
    if (ours->system_id && theirs->system_id)
        return ours->system_id == theirs->system_id;
    return version_of(source) / per_major == version_of(target) / per_major &&
           strcmp(PQdb(db_pg(source)->conn), PQdb(db_pg(target)->conn)) == 0;
}

static enum wc_status
may_be_standby_of(struct db *source, struct db *target, bool *may, struct wc_error *err)
{
    struct pg_lineage ours, theirs;
    *may = false;
    WC_TRY(pg_lineage_read(source, &ours, err));
    if (!ours.is_standby)
        return WC_OK;
    WC_TRY(pg_lineage_read(target, &theirs, err));
    if (theirs.is_standby || !are_related(source, &ours, target, &theirs))
        return WC_OK;
    bool parted;
    WC_TRY(watch(source, target, ours.timeline != theirs.timeline, &parted, err));
    *may = !parted;
    return WC_OK;
}

/* The system identifier would not do, since a clone shares it. */
static const char instance_sql[] =
    "SELECT extract(epoch FROM pg_postmaster_start_time())::text || ' ' || current_database()";

static enum wc_status
are_same(struct db *source, struct db *target, bool *same, struct wc_error *err)
{
    return db_answers_agree(source, instance_sql, target, instance_sql, same, err);
}

const struct replica_probe postgresql_replicas = {
    .are_same = are_same,
    .may_replicate = may_be_standby_of,
    .replica_word = "standby",
    .remedy = "a clone, let it show that: run CHECKPOINT on it, and a few seconds later "
              "SELECT txid_current() on the real primary",
};
