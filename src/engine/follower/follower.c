#include "internal.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/position.h"
#include "base/signals.h"
#include "engine/schema/builds.h"
#include "engine/schema/checks.h"
#include "engine/schema/obstacles.h"
#include "engine/schema/read.h"
#include "postgres/server.h"

enum {
    LOOK_EVERY_MS = 1000,
    IDLE_MS = 10000, /* after which triggers go on again, and the target's connection closes */
    FIRST_RETRY_MS = 5000,
    LONGEST_RETRY_MS = 600000,
    SHARE_OF_TIME = 10, /* each task rests for this many times as long as it took */
};

struct schema_follower *
follower_new(const struct follower_config *config)
{
    struct schema_follower *self = wc_alloc(sizeof *self);
    const char *on_ddl = config->settings->apply.on_ddl;
    self->config = *config;
    self->sync = (struct schema_sync){config->settings, config->node, .mark = config->mark};
    self->levelling =
        (struct levelling){&self->sync, config->copies_all, .stopping = &self->stopping,
                           .levelled_states = &self->levelled_states};
    self->follows_ddl = config->copies_all && (!on_ddl || strcmp(on_ddl, "apply") == 0);
    self->may_be_suspended = config->copies_all;
    self->wrote_ms = clock_ms();
    self->writes = -1;
    self->event = signals_event_new();
    return self;
}

static void
close_target(struct schema_follower *self)
{
    db_close(self->sync.target);
    self->sync.target = NULL;
}

void
follower_stop(struct schema_follower *self)
{
    if (!self->is_started)
        return;
    self->stopping = true;
    eventfd_write(self->event, 1);
    pthread_join(self->thread, NULL);
    self->is_started = false;
    self->stopping = false;
}

void
follower_free(struct schema_follower *self)
{
    if (!self)
        return;
    follower_stop(self);
    close_target(self);
    sync_release(&self->sync);
    pg_close(&self->state);
    wc_buf_free(&self->requests);
    string_list_free(&self->resynced);
    lookup_release(&self->sequences, true);
    lookup_release(&self->levelled_states, true);
    close(self->event);
    free(self);
}

static int64_t
rest_after(int64_t started_ms)
{
    int64_t now = clock_ms();
    return now + WC_MAX((now - started_ms) * SHARE_OF_TIME, LOOK_EVERY_MS);
}

static enum wc_status
follow_sequences(struct schema_follower *self, struct wc_error *err)
{
    int64_t started_ms = clock_ms();
    if (self->is_aimed || started_ms < self->sequences_due_ms)
        return WC_OK;
    enum wc_status status = level_used_sequences(&self->levelling, &self->sequences, err);
    self->sequences_due_ms = rest_after(started_ms) + LOOK_EVERY_MS;
    /* A sequence that is locked or was just dropped has its turn next time. */
    self->is_sequence_news |= status != WC_OK;
    return status == WC_RETRY ? status : WC_OK;
}

enum wc_status
follower_check_stop(const struct schema_follower *self, struct wc_error *err)
{
    if (self->stopping || signals_stop_requested())
        return wc_fail(err, WC_RETRY, "stopped before the target had the whole schema");
    return WC_OK;
}

enum wc_status
follower_tick(void *self, struct wc_error *err)
{
    struct wc_error ignored;
    WC_TRY(follower_check_stop(self, err));
    if (follow_sequences(self, &ignored) != WC_OK)
        log_debug("%s", ignored.message);
    return WC_OK;
}

enum wc_status
follower_await_watch(struct schema_follower *self, enum watch_request request, uint64_t lsn,
                     struct wc_error *err)
{
    struct status *status = self->config.status;
    if (!self->is_started || !self->config.settings->source_traits.is_watched)
        return WC_OK;
    status->watch_asked[request] = WC_MAX(status->watch_asked[request], lsn);
    for (; status->watch_answered[request] < lsn; poll(NULL, 0, 2))
        WC_TRY(follower_check_stop(self, err));
    return WC_OK;
}

enum wc_status
follower_hold(struct schema_follower *self, uint64_t lsn, struct wc_error *err)
{
    while (self->is_started && !pause_await(self->config.pause, lsn, 100))
        WC_TRY(follower_tick(self, err));
    return WC_OK;
}

enum wc_status
follower_go_on(struct schema_follower *self, enum wc_status status)
{
    self->is_prepared = false;
    pause_release(self->config.pause);
    return status;
}

void
follower_fail(struct schema_follower *self, const struct wc_error *err)
{
    self->failure = *err;
    self->has_failed = true;
    signals_wake();
}

enum wc_status
follower_read_present(struct schema_follower *self, uint64_t *lsn, struct wc_error *err)
{
    struct server server;
    WC_TRY(sync_connect_source(&self->sync, err));
    WC_TRY(server_describe(db_pg(self->sync.source), &server, err));
    return server_read_present(db_pg(self->sync.source), &server, lsn, err);
}

static enum wc_status
run_pass(struct schema_follower *self, struct wc_error *err)
{
    struct schema_sync *sync = &self->sync;
    uint64_t lsn = 0;
    size_t suspended;
    if (!self->is_aimed) {
        pause_announce(self->config.pause);
        WC_TRY(sync_read_source(sync, NULL, err));
        WC_TRY(follower_read_present(self, &lsn, err));
    }
    WC_TRY(follower_hold(self, lsn, err));
    self->refreshes_seen = self->refreshes;
    WC_TRY(sync_reconcile(sync, SYNC_ALL, NULL, err));
    self->fingerprint = sync->read->is_torn ? 0 : sync->read->fingerprint;
    lookup_release(&self->sequences, true);
    lookup_release(&self->levelled_states, true);
    /* The stream could not do this beside a build. */
    self->may_be_suspended = sync->builds.len > 0;
    return sync->builds.len > 0 && self->is_started ? sync_suspend(sync, &suspended, err) : WC_OK;
}

static bool
are_refreshes_outdated(void *context)
{
    const struct schema_follower *self = context;
    return self->refreshes != self->refreshes_seen;
}

/* WC_DEFERRED if the source's DDL was in the way. */
static enum wc_status
follow_schema(struct schema_follower *self, struct wc_error *err)
{
    struct schema_sync *sync = &self->sync;
    /* Two concurrent builds on one table would deadlock. */
    const struct builds_config builds = {1, true, self, follower_tick,
                                         .are_refreshes_outdated = are_refreshes_outdated};
    lookup_release(&sync->failed_builds, true);
    for (;;) {
        WC_TRY(follower_go_on(self, run_pass(self, err)));
        if (sync->builds.len == 0)
            break;
        WC_TRY(builds_run(sync, &builds, err));
    }
    self->retry_ms = sync->troubles.count + sync->tables_behind == 0
                         ? 0
                         : WC_MIN(WC_MAX(self->retry_ms * 2, FIRST_RETRY_MS), LONGEST_RETRY_MS);
    self->retry_due_ms = self->retry_ms ? clock_ms() + self->retry_ms : 0;
    return WC_OK;
}

static enum wc_status
resume(struct schema_follower *self, struct wc_error *err)
{
    if (self->config.copies_all)
        WC_TRY(sync_resume(&self->sync, err));
    self->may_be_suspended = false;
    return WC_OK;
}

static enum wc_status
resume_and_compare(struct schema_follower *self, bool *is_current, struct wc_error *err)
{
    WC_TRY(follower_hold(self, 0, err));
    WC_TRY(resume(self, err));
    return sync_is_current(&self->sync, is_current, err);
}

static enum wc_status
level_in_pause(struct schema_follower *self, bool with_unlogged, struct wc_error *err)
{
    WC_TRY(follower_hold(self, 0, err));
    self->may_be_suspended = self->config.copies_all;
    WC_TRY(level_tables(&self->levelling, with_unlogged, err));
    return with_unlogged ? resume(self, err) : WC_OK;
}

static enum wc_status
level_schema(struct schema_follower *self, struct wc_error *err)
{
    bool is_current =
        !self->follows_ddl || (self->is_aimed && !self->sync.read && !self->refreshes);
    if (is_current && self->follows_ddl)
        WC_TRY(sync_is_undisturbed(&self->sync, &is_current, err));
    if (!is_current && !self->is_aimed)
        WC_TRY(follower_go_on(self, resume_and_compare(self, &is_current, err)));
    if (!is_current && self->is_aimed && !self->sync.read)
        WC_TRY(sync_await_source(&self->sync, err));
    enum wc_status status = WC_OK;
    while (!is_current && (status = follow_schema(self, err)) == WC_DEFERRED) {
        sync_warn(&self->sync,
                  "the source's schema cannot be read until a transaction with DDL ends");
        WC_TRY(follower_tick(self, err));
        poll(NULL, 0, LOOK_EVERY_MS / 5);
    }
    return status;
}

enum wc_status
follower_level(struct schema_follower *self, bool in_haste, struct wc_error *err)
{
    struct schema_sync *sync = &self->sync;
    if (!in_haste)
        lookup_release(&self->levelled_states, true);
    WC_TRY(sync_connect_target(sync, err));
    string_list_free(&sync->troubles);
    sync->lock_timeout_ms = 0;
    WC_TRY(level_schema(self, err));
    /* An unlogged table's old rows may be what a constraint has failed on. */
    if (sync->troubles.count > 0) {
        WC_TRY(follower_go_on(self, level_in_pause(self, true, err)));
        WC_TRY(level_schema(self, err));
    }
    size_t told = sync->troubles.count;
    WC_TRY(follower_go_on(self, level_in_pause(self, true, err)));
    WC_TRY(level_large_objects(&self->levelling, err));
    WC_TRY(level_sequences(&self->levelling, err));
    for (size_t i = told;
         i < sync->troubles.count && (self->is_started || sync->troubles.count > 1); i++)
        sync_warn(sync, "%s", sync->troubles.items[i]);
    return sync_fail_troubles(sync, err);
}

static enum wc_status
look_at_schema(struct schema_follower *self, bool has_moved, struct wc_error *err)
{
    struct schema_sync *sync = &self->sync;
    int64_t started_ms = clock_ms();
    bool retries = self->retry_due_ms && started_ms >= self->retry_due_ms;
    bool is_due = retries || self->refreshes != self->refreshes_seen;
    uint64_t fingerprint = 0;
    if (!has_moved && !is_due)
        return WC_OK;
    WC_TRY(inventory_fingerprint(db_pg(sync->source), &fingerprint, err));
    enum wc_status status = WC_OK;
    if (fingerprint != self->fingerprint &&
        sync_refuse_unsupported(db_pg(sync->source), sync->settings, &self->failure) == WC_FAILED) {
        self->has_failed = true;
        signals_wake();
    } else if (!self->follows_ddl) {
        self->fingerprint = fingerprint;
    } else if (is_due || fingerprint != self->fingerprint) {
        bool is_current = false;
        WC_TRY(sync_connect_target(sync, err));
        if (!is_due && self->fingerprint == 0)
            WC_TRY(sync_is_current(sync, &is_current, err));
        /* A reader's lock on the target must not hold up the stream. */
        sync->lock_timeout_ms = 2 * LOOK_EVERY_MS;
        self->fingerprint = is_current ? fingerprint : 0;
        status = is_current ? WC_OK : follow_schema(self, err);
        self->used_ms = clock_ms();
        /* Most of that was the wait for the stream and for builds, and no load on the source. */
        started_ms = WC_MAX(started_ms, clock_ms() - LOOK_EVERY_MS / SHARE_OF_TIME);
    }
    self->schema_due_ms = rest_after(started_ms);
    if (status == WC_DEFERRED || self->fingerprint == 0)
        self->looked_lsn = 0;
    return status == WC_DEFERRED ? WC_OK : status;
}

static enum wc_status
look_at_data(struct schema_follower *self, struct wc_error *err)
{
    struct schema_sync *sync = &self->sync;
    int64_t started_ms = clock_ms(), writes = 0;
    if (started_ms < self->data_due_ms)
        return WC_OK;
    WC_TRY(level_count_writes(sync, &writes, err));
    if (writes != self->writes && writes != 0) {
        WC_TRY(sync_connect_target(sync, err));
        size_t told = sync->troubles.count;
        WC_TRY(follower_go_on(self, level_in_pause(self, false, err)));
        WC_TRY(level_large_objects(&self->levelling, err));
        for (size_t i = told; i < sync->troubles.count; i++)
            sync_warn(sync, "%s", sync->troubles.items[i]);
        self->used_ms = clock_ms();
    }
    self->writes = writes;
    self->data_due_ms = rest_after(started_ms) + 2 * LOOK_EVERY_MS;
    return WC_OK;
}

static enum wc_status
resume_when_idle(struct schema_follower *self, int64_t idle_ms, struct wc_error *err)
{
    if (!self->may_be_suspended || clock_ms() < self->wrote_ms + idle_ms)
        return WC_OK;
    WC_TRY(sync_connect_target(&self->sync, err));
    enum wc_status status = follower_hold(self, 0, err);
    return follower_go_on(self, status == WC_OK ? resume(self, err) : status);
}

enum wc_status
follower_look(struct schema_follower *self, struct wc_error *err)
{
    WC_TRY(look_at_schema(self, true, err));
    WC_TRY(sync_connect_target(&self->sync, err));
    WC_TRY(follower_go_on(self, level_in_pause(self, false, err)));
    WC_TRY(level_large_objects(&self->levelling, err));
    WC_TRY(resume_when_idle(self, LOOK_EVERY_MS, err));
    if (sync_drops_cascades(&self->sync) && clock_ms() >= self->wrote_ms + LOOK_EVERY_MS)
        WC_TRY(level_schema(self, err));
    self->sequences_due_ms = 0;
    return follow_sequences(self, err);
}

static enum wc_status
take_turn(struct schema_follower *self, struct wc_error *err)
{
    WC_TRY(serving_await(self, self->is_marked ? 0 : LOOK_EVERY_MS / 2, err));
    if (self->stopping || signals_stop_requested())
        return WC_OK;
    if (self->is_marked)
        WC_TRY(follower_resync(self, err));
    WC_TRY(serving_answer(self, err));
    if (self->has_failed)
        return WC_OK;
    uint64_t lsn = self->config.status->read_lsn;
    bool has_moved = lsn != self->looked_lsn;
    if (clock_ms() >= self->schema_due_ms) {
        self->looked_lsn = lsn;
        WC_TRY(look_at_schema(self, has_moved, err));
        self->is_sequence_news |= has_moved;
    }
    if (self->is_sequence_news && clock_ms() >= self->sequences_due_ms) {
        self->is_sequence_news = false;
        WC_TRY(follow_sequences(self, err));
        self->used_ms = WC_MAX(self->used_ms, self->wrote_ms);
    }
    WC_TRY(look_at_data(self, err));
    WC_TRY(resume_when_idle(self, IDLE_MS, err));
    int64_t idle_ms = self->config.settings->apply.idle_time_ms;
    if (clock_ms() >= self->used_ms + (idle_ms > 0 ? WC_MIN(idle_ms, IDLE_MS) : IDLE_MS))
        close_target(self);
    return WC_OK;
}

/* The stream has its own connections, and reports a server that is down. */
static void *
run_thread(void *argument)
{
    struct schema_follower *self = argument;
    while (!self->stopping) {
        struct wc_error err = {.status = WC_RETRY};
        if (!self->has_failed && !signals_stop_requested() && take_turn(self, &err) == WC_OK)
            continue;
        if (!self->has_failed && !signals_stop_requested() && err.status != WC_RETRY)
            sync_warn(&self->sync, "%s", err.message);
        close_target(self);
        db_close(self->sync.source);
        self->sync.source = NULL;
        pg_close(&self->state);
        self->listener = 0;
        self->looked_lsn = 0;
        poll(&(struct pollfd){self->event, POLLIN, 0}, 1, LOOK_EVERY_MS);
    }
    return NULL;
}

enum wc_status
follower_start(struct schema_follower *self, struct wc_error *err)
{
    if (self->has_failed)
        return (*err = self->failure).status;
    if (self->is_started || self->is_aimed)
        return WC_OK;
    self->is_started = true;
    enum wc_status status = signals_start_thread(&self->thread, run_thread, self, err);
    if (status != WC_OK)
        self->is_started = false;
    return status;
}

enum wc_status
follower_aim(struct schema_follower *self, bool *has_news, struct wc_error *err)
{
    bool is_current = !self->follows_ddl;
    self->is_aimed = true;
    if (!is_current) {
        WC_TRY(sync_connect_target(&self->sync, err));
        WC_TRY(sync_is_current(&self->sync, &is_current, err));
    }
    *has_news = !is_current;
    return is_current ? WC_OK : sync_await_source(&self->sync, err);
}

bool
follower_must_prepare(struct schema_follower *self)
{
    self->wrote_ms = self->config.status->active_ms;
    return self->config.copies_all && !self->is_prepared;
}

/* A node without a copy has yet to learn which of a prepared target's objects are the source's. */
static enum wc_status
adopt(struct schema_follower *self, struct schema_sync *sync, struct wc_error *err)
{
    struct wc_buf sql = {0};
    char *is_due = NULL;
    wc_buf_puts(&sql, "SELECT 1 FROM (SELECT 1) AS one WHERE NOT EXISTS (");
    schema_record_put_select(sync->target, sync->node, SCHEMA_OBJECT, &sql);
    wc_buf_puts(&sql,
                !sync_is_native(sync)
                    ? ")"
                    : ") AND EXISTS (SELECT FROM pg_class WHERE oid >= 16384 AND (relhastriggers "
                      "OR relhasrules"
                      " OR relchecks > 0 OR relforcerowsecurity) UNION ALL SELECT FROM pg_index"
                      " WHERE indexrelid >= 16384 AND indisunique AND NOT indisprimary)");
    enum wc_status status = db_query_value(sync->target, wc_buf_text(&sql), NULL, &is_due, err);
    wc_buf_free(&sql);
    if (status == WC_OK && is_due && (status = sync_read_source(sync, NULL, err)) == WC_OK)
        status = sync_reconcile(sync, SYNC_ADOPT, NULL, err);
    free(is_due);
    self->has_adopted = status == WC_OK;
    return status == WC_DEFERRED ? WC_OK : status;
}

enum wc_status
follower_prepare_writes(struct schema_follower *self, struct db *target, struct wc_error *err)
{
    struct schema_sync sync = {self->config.settings, self->config.node, .target = target};
    size_t count = 0;
    enum wc_status status = self->has_adopted ? WC_OK : adopt(self, &sync, err);
    if (status == WC_OK)
        status = sync_suspend(&sync, &count, err);
    if (status == WC_OK && sync_drops_cascades(&sync) && self->follows_ddl)
        status = obstacles_drop_cascades(&sync, err);
    sync_release(&sync);
    self->wrote_ms = clock_ms();
    if (count > 0)
        self->may_be_suspended = true;
    self->is_prepared = status == WC_OK;
    return status;
}

enum wc_status
follower_note_refresh(struct schema_follower *self, struct db *target, uint32_t oid,
                      struct wc_error *err)
{
    struct schema_sync sync = {self->config.settings, self->config.node, .target = target};
    self->refreshes++;
    enum wc_status status = sync_outdate_contents(&sync, oid, err);
    sync_release(&sync);
    return status;
}

/* Triggers go on again whatever else fails, as the application may be about to move. */
enum wc_status
follower_finish(struct schema_follower *self, struct wc_error *err)
{
    const struct settings *settings = self->config.settings;
    if (self->has_failed)
        return (*err = self->failure).status;
    if (self->is_marked && settings->until)
        return wc_fail(
            err, WC_FAILED,
            "tables of the target are due for a resync, which a run with --until does "
            "not wait for; run once without it, until the log says that they are resynced");
    if (self->is_marked)
        log_warning("stopped before a resync was finished; the next run goes on with it");
    if (self->is_aimed && !signals_stop_requested() && !settings->max_changes)
        return serving_level(self, self->config.status->read_lsn, err);
    close_target(self);
    struct schema_sync sync = {settings, self->config.node, .mark = self->config.mark};
    enum wc_status status = sync_hand_over(&sync, self->config.copies_all, err);
    sync_release(&sync);
    return status;
}
