/*
 * Loads a SQL target. Each lane takes a table at a time, and reads its ranges side by side. Their
 * transactions commit only once all are loaded, so a kill leaves next to nothing to remove.
 */
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/signals.h"
#include "engine/route.h"
#include "pass.h"

enum { LOOK_EVERY_MS = 200 };

struct loading {
    struct pass *pass;
    unsigned level;
    _Atomic size_t next;
    _Atomic size_t lanes_at_work;
    _Atomic bool failed;
    struct wc_error failure; /* of whoever set failed */
};

struct shard {
    struct loading *loading;
    size_t worker;
    struct db *db;
    pthread_t thread;

    const struct work *work;
    size_t number;
    size_t count;
    uint64_t rows;
    enum wc_status status;
    struct wc_error err;
};

struct lane {
    struct loading *loading;
    struct shard *shards;
    pthread_t thread;
};

static enum wc_status
take_lines(void *context, struct wc_bytes lines, struct wc_error *err)
{
    struct shard *shard = context;
    struct status *status = shard->loading->pass->job->status;
    if (shard->loading->failed)
        return copy_fail_stopped(err);
    uint64_t rows = 0;
    const uint8_t *end = lines.ptr + lines.len;
    for (const uint8_t *at = lines.ptr; (at = memchr(at, '\n', (size_t)(end - at))); at++)
        rows++;
    shard->rows += rows;
    status->copy_rows += rows;
    status->active_ms = clock_ms();
    return binding_load(shard->work->binding, shard->db, lines, err);
}

static enum wc_status
begin(struct shard *shard, struct wc_error *err)
{
    const struct settings *settings = shard->loading->pass->job->settings;
    bool replica;
    if (!shard->db) {
        WC_TRY(db_open("target", settings->target, settings, &shard->db, err));
        WC_TRY(db_act_as_replica(shard->db, &replica, err));
        WC_TRY(route_mark_transactions(shard->db, shard->loading->pass->job->mark, err));
    }
    WC_TRY(db_begin(shard->db, err));
    if (!db_dialect(shard->db)->defers_constraints)
        return WC_OK;
    /* With a unique key that only the target has, two ranges could wait for each other for ever. */
    if (shard->count > 1)
        WC_TRY(db_run(shard->db, "SET LOCAL lock_timeout = '10s'", NULL, NULL, err));
    return db_run(shard->db, "SET CONSTRAINTS ALL DEFERRED", NULL, NULL, err);
}

static enum wc_status
load(struct shard *shard, struct wc_error *err)
{
    struct copy_view *view = shard->loading->pass->view;
    const struct work *work = shard->work;
    shard->rows = 0;
    WC_TRY(binding_load_begin(work->binding, shard->db, err));
    WC_TRY(view->read(view, shard->worker, work->table, shard->number, shard->count, take_lines,
                      shard, err));
    return binding_load_end(work->binding, shard->db, err);
}

static void *
run_shard(void *argument)
{
    struct shard *shard = argument;
    shard->status = begin(shard, &shard->err);
    if (shard->status == WC_OK)
        shard->status = load(shard, &shard->err);
    return NULL;
}

static void
abandon(struct shard *shard)
{
    shard->loading->pass->job->status->copy_rows -= shard->rows;
    shard->rows = 0;
    db_close(shard->db);
    shard->db = NULL;
}

static enum wc_status
load_shards(struct lane *lane, const struct work *work, size_t count, struct wc_error *err)
{
    enum wc_status status = WC_OK;
    for (size_t i = 0; i < count; i++) {
        lane->shards[i].work = work;
        lane->shards[i].number = i;
        lane->shards[i].count = count;
        lane->shards[i].rows = 0;
    }
    size_t started = 1;
    while (started < count &&
           (status = signals_start_thread(&lane->shards[started].thread, run_shard,
                                          &lane->shards[started], err)) == WC_OK)
        started++;
    run_shard(lane->shards);
    for (size_t i = 0; i < started; i++) {
        const struct shard *shard = &lane->shards[i];
        if (i > 0)
            pthread_join(shard->thread, NULL);
        if (shard->status != WC_OK && status != WC_REJECTED) {
            status = shard->status;
            *err = shard->err;
        }
    }
    for (size_t i = 0; i < count && status != WC_OK; i++)
        abandon(&lane->shards[i]);
    return status;
}

static enum wc_status
record_rows(const struct shard *shard, bool is_last, struct wc_error *err)
{
    const struct pass *pass = shard->loading->pass;
    if (is_last)
        WC_TRY(late_key_add(shard->db, shard->work, err));
    shard->work->entry->rows += shard->rows;
    if (is_last)
        pass_finish_entry(pass, shard->work->entry);
    return copy_record_write(pass->job->record, shard->db, shard->work->entry, err);
}

static enum wc_status
load_table(struct lane *lane, struct work *work, struct wc_error *err)
{
    const struct pass *pass = lane->loading->pass;
    /* After a kill, walcap could not tell its own rows from those that the table had before. */
    bool whole = work->needs_whole || !work->entry->was_empty ||
                 db_dialect(pass->job->record->db)->one_writer;
    size_t count =
        whole ? 1
              : WC_MIN(work->table->shards, (size_t)pass->job->settings->copy.export_concurrency);
    log_debug("copying %s in %zu range%s", work->name, count, count == 1 ? "" : "s");
    enum wc_status status = load_shards(lane, work, count, err);
    if (count > 1 && (status == WC_FAILED || status == WC_RETRY) && !lane->loading->failed) {
        log_warning("table %s: %s; trying it as one range", work->name, err->message);
        status = load_shards(lane, work, count = 1, err);
    }
    work->outdated = status == WC_NEW_SNAPSHOT;
    if (status != WC_OK)
        return work->outdated ? WC_OK : status;
    for (size_t i = 0; i < count; i++) {
        WC_TRY(record_rows(&lane->shards[i], i + 1 == count, err));
        WC_TRY(db_commit(lane->shards[i].db, err));
    }
    pass_report(pass, work);
    return WC_OK;
}

static void
note_failure(struct loading *loading, const struct wc_error *err)
{
    if (!atomic_exchange(&loading->failed, true))
        loading->failure = *err;
}

static void *
run_lane(void *argument)
{
    struct lane *lane = argument;
    struct loading *loading = lane->loading;
    for (size_t at; !loading->failed && (at = loading->next++) < loading->pass->count;) {
        struct work *work = &loading->pass->works[at];
        struct wc_error err;
        if (work->level != loading->level || load_table(lane, work, &err) == WC_OK)
            continue;
        if (err.status == WC_REJECTED && !work->entry->was_empty)
            wc_remedy(&err, "--table-handling truncate-if-exists removes the rows that were there");
        wc_context(&err, "copying %s", work->name);
        note_failure(loading, &err);
        for (size_t i = 0; i < (size_t)loading->pass->job->settings->copy.export_concurrency; i++)
            abandon(&lane->shards[i]);
    }
    loading->lanes_at_work--;
    signals_wake();
    return NULL;
}

static void
load_level(struct loading *loading, struct lane *lanes, size_t lane_count)
{
    struct wc_error err;
    size_t started = 0;
    loading->next = 0;
    for (; started < lane_count; started++) {
        loading->lanes_at_work++;
        if (signals_start_thread(&lanes[started].thread, run_lane, &lanes[started], &err) !=
            WC_OK) {
            loading->lanes_at_work--;
            note_failure(loading, &err);
            break;
        }
    }
    while (loading->lanes_at_work > 0) {
        signals_wait(LOOK_EVERY_MS);
        if (!loading->failed && pass_tick(loading->pass, &err) != WC_OK)
            note_failure(loading, &err);
    }
    for (size_t i = 0; i < started; i++)
        pthread_join(lanes[i].thread, NULL);
}

static enum wc_status
load_cycles(struct shard *shard, struct wc_error *err)
{
    struct pass *pass = shard->loading->pass;
    shard->number = 0;
    shard->count = 1;
    WC_TRY(begin(shard, err));
    for (struct work *work = pass->works; work < pass->works + pass->count; work++) {
        if (work->level != CYCLE_LEVEL)
            continue;
        shard->work = work;
        enum wc_status status = load(shard, err);
        if (status == WC_NEW_SNAPSHOT)
            return wc_fail(err, WC_RETRY, "%s was altered before the copy read it", work->name);
        if (status == WC_REJECTED)
            wc_remedy(err, "its foreign keys form a cycle: make them DEFERRABLE, or add them after "
                           "the copy, or use a role that may set session_replication_role");
        if (status != WC_OK)
            return wc_context(err, "copying %s", work->name);
        WC_TRY(record_rows(shard, true, err));
        WC_TRY(pass_tick(pass, err));
    }
    WC_TRY(db_commit(shard->db, err));
    for (struct work *work = pass->works; work < pass->works + pass->count; work++)
        if (work->level == CYCLE_LEVEL)
            pass_report(pass, work);
    return WC_OK;
}

/* A table that needs a later view holds back those that may refer to it. */
static bool
has_level(const struct pass *pass, unsigned level)
{
    bool found = false;
    for (size_t i = 0; i < pass->count; i++) {
        if (pass->works[i].outdated)
            return false;
        found |= pass->works[i].level == level;
    }
    return found;
}

enum wc_status
pass_load(struct pass *pass, struct wc_error *err)
{
    const struct settings *settings = pass->job->settings;
    bool alone = pass->view->one_reader || db_dialect(pass->job->record->db)->one_writer;
    size_t lane_count = alone ? 1 : WC_MIN((size_t)settings->copy.table_concurrency, pass->count);
    struct loading loading = {.pass = pass};
    struct shard *shards = wc_alloc(copy_workers(settings) * sizeof *shards);
    struct lane *lanes = wc_alloc(lane_count * sizeof *lanes);
    for (size_t i = 0; i < copy_workers(settings); i++) {
        shards[i].loading = &loading;
        shards[i].worker = i;
    }
    for (size_t i = 0; i < lane_count; i++)
        lanes[i] = (struct lane){.loading = &loading,
                                 .shards = &shards[i * (size_t)settings->copy.export_concurrency]};

    for (; !loading.failed && has_level(pass, loading.level); loading.level++)
        load_level(&loading, lanes, lane_count);
    if (!loading.failed && has_level(pass, CYCLE_LEVEL) && load_cycles(shards, err) != WC_OK)
        note_failure(&loading, err);

    for (size_t i = 0; i < copy_workers(settings); i++)
        db_close(shards[i].db);
    free(shards);
    free(lanes);
    if (loading.failed)
        *err = loading.failure;
    return loading.failed ? err->status : WC_OK;
}
