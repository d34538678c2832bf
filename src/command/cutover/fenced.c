/* The cut-over of a PostgreSQL source. */
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/position.h"
#include "base/signals.h"
#include "cutover.h"
#include "engine/schema/read.h"
#include "postgres/fence.h"

enum {
    OPEN_TRANSACTION_MS = 10000, /* before the fence, how long one may go on */
    WRITER_GRACE_MS = 1000,      /* and behind it */
    MOST_LAG_MS = 1000,
    LONGEST_PAUSE_MS = 60000,
    RETURN_MS = 1000, /* for the application to find the source again, before the target opens */
};

static enum wc_status
await_transactions(struct cutover *self, struct wc_error *err)
{
    int64_t limit_ms = self->settings->wait_timeout_ms;
    return check_transactions(self, false, limit_ms ? limit_ms : OPEN_TRANSACTION_MS, err);
}

/* Until one turn is short, as the pause of writes will have one too. */
static enum wc_status
catch_up(struct cutover *self, struct wc_error *err)
{
    cutover_start_clock(self, 0);
    for (;;) {
        int64_t started_ms = clock_ms();
        WC_TRY(remote_catch_up(&self->remote, REQUEST_REACH, err));
        if (clock_ms() - started_ms <= MOST_LAG_MS)
            return WC_OK;
    }
}

enum wc_status
fenced_check(struct cutover *self, struct wc_error *err)
{
    struct pg *source = &self->remote.source;
    enum fence fence;
    if (fence_check(source, err) != WC_OK)
        return wc_context(err, "cannot fence the source");
    WC_TRY(fence_read(source, &fence, err));
    self->lifts_source = fence == FENCE_NONE || self->note.stage == CUTOVER_BEGUN;
    /* The rows were compared before that fence was set, and the application is waiting. */
    if (fence == FENCE_OURS && self->note.stage == CUTOVER_BEGUN &&
        !self->settings->cutover.dry_run) {
        log_info("going on with a cut-over that was interrupted");
        return WC_OK;
    }
    WC_TRY(fallback_check(self, err));
    WC_TRY(await_transactions(self, err));
    WC_TRY(catch_up(self, err));
    WC_TRY(check_queue(self, err));
    if (!self->settings->cutover.dry_run)
        WC_TRY(remote_catch_up(&self->remote, REQUEST_LEVEL, err));
    return check_sides(self, err);
}

/* An application that is refused may try the target at once, which must not take it yet. */
static enum wc_status
fence_target(struct cutover *self, struct wc_error *err)
{
    struct pg *target = cutover_target_pg(self);
    struct wc_error lack;
    enum fence fence = FENCE_USERS;
    if (target && fence_check_right(target, &lack) == WC_OK)
        WC_TRY(fence_read(target, &fence, err));
    else
        log_warning("the target gets no fence, so keep the application from it until this command "
                    "says so%s%s",
                    target ? ": " : "", target ? lack.message : "");
    self->note.fences_target |= fence == FENCE_NONE;
    WC_TRY(cutover_store(self, CUTOVER_BEGUN, err));
    if (fence != FENCE_NONE)
        return WC_OK;
    WC_TRY(fence_list_sessions(target, false, &self->target_readers, err));
    return fence_set(target, err);
}

static enum wc_status
fence_source(struct cutover *self, struct wc_error *err)
{
    struct pg *source = &self->remote.source;
    char *pids;
    int64_t cut;
    log_info("fencing the source");
    WC_TRY(fence_set(source, err));
    WC_TRY(fence_list_sessions(source, true, &pids, err));
    enum wc_status status = fence_end_sessions(source, pids, WRITER_GRACE_MS, &cut, err);
    free(pids);
    WC_TRY(status);
    if (cut > 0)
        log_info("rolled back %" PRId64 " transaction%s that went on writing", cut,
                 cut == 1 ? "" : "s");
    return check_transactions(self, true, WRITER_GRACE_MS, err);
}

/* Setting the fence again flushes the WAL at once, which any other commit of ours would not. */
static enum wc_status
read_present(struct cutover *self, uint64_t *lsn, struct wc_error *err)
{
    WC_TRY(remote_read_present(&self->remote, lsn, err));
    return fence_set(&self->remote.source, err);
}

static uint64_t
last_change_in(const struct question *question)
{
    uint64_t lsn;
    return lsn_parse(question->answer, &lsn) ? lsn : UINT64_MAX;
}

#define PASSING_ADVICE                                                                             \
    "a session can pass a fence by asking for READ WRITE, and a subscription or a node that "      \
    "writes to the source does; stop that writer, as by ALTER ROLE ... NOLOGIN"

static enum wc_status
prove_fence(struct cutover *self, uint64_t fenced_lsn, uint64_t fingerprint, struct wc_error *err)
{
    struct question reach = {REQUEST_REACH, .awaited = "catch up"};
    uint64_t present_fingerprint;
    WC_TRY(check_transactions(self, false, WRITER_GRACE_MS, err));
    WC_TRY(inventory_fingerprint(&self->remote.source, &present_fingerprint, err));
    WC_TRY(read_present(self, &reach.lsn, err));
    WC_TRY(remote_ask(&self->remote, &reach, err));
    if (last_change_in(&reach) <= fenced_lsn && present_fingerprint == fingerprint)
        return WC_OK;
    return wc_fail(err, WC_FAILED,
                   "something has written to the source past the fence; " PASSING_ADVICE
                   ", and cut over again");
}

enum wc_status
fenced_hand_over(struct cutover *self, struct wc_error *err)
{
    struct question level = {REQUEST_DRAIN, .awaited = "drain"};
    enum fence fence;
    uint64_t fingerprint;
    WC_TRY(fence_read(&self->remote.source, &fence, err));
    bool resumes = fence == FENCE_OURS && self->note.stage == CUTOVER_BEGUN;
    /* One that an interrupted cut-over has made would send back what was written since. */
    if (!resumes || self->note.fallback_node != self->settings->cutover.fallback_node) {
        WC_TRY(fallback_drop(self, err));
        WC_TRY(fallback_create(self, err));
    }
    if (!resumes) {
        /* Whatever is levelled now is not left for the pause. */
        cutover_start_clock(self, 0);
        WC_TRY(remote_catch_up(&self->remote, REQUEST_LEVEL, err));
        WC_TRY(await_transactions(self, err));
        WC_TRY(catch_up(self, err));
    }
    WC_TRY(fence_target(self, err));

    cutover_start_clock(self, LONGEST_PAUSE_MS);
    self->paused_ms = resumes ? 0 : clock_ms();
    WC_TRY(fence_source(self, err));
    WC_TRY(inventory_fingerprint(&self->remote.source, &fingerprint, err));
    WC_TRY(read_present(self, &level.lsn, err));
    log_info("draining node %" PRId64 " up to " LSN_FMT, self->node->id, LSN_ARGS(level.lsn));
    WC_TRY(remote_ask(&self->remote, &level, err));
    WC_TRY(check_queue(self, err));
    WC_TRY(prove_fence(self, level.lsn, fingerprint, err));
    WC_TRY(remote_keep_running(&self->remote, err));
    WC_TRY(cutover_store(self, CUTOVER_FINISHED, err));
    return fenced_complete(self, level.lsn, err);
}

static enum wc_status
open_target(void *context, const char *line, struct wc_error *err)
{
    struct cutover *self = context;
    struct pg *target = cutover_target_pg(self);
    (void)line;
    if (target && !self->opened_ms)
        WC_TRY(fence_lift(target, self->target_readers, err));
    if (!self->opened_ms)
        log_info("the target is the application's now");
    self->opened_ms = self->opened_ms ? self->opened_ms : clock_ms();
    return WC_OK;
}

enum wc_status
fenced_complete(struct cutover *self, uint64_t lsn, struct wc_error *err)
{
    enum { END_PATIENCE_MS = 5000 };
    struct question end = {REQUEST_END, lsn ? lsn : UINT64_MAX, "end", open_target, self, ""};
    struct wc_error lack;
    enum fence fence;
    WC_TRY(fence_read(&self->remote.source, &fence, err));
    if (fence == FENCE_NONE)
        return wc_fail(err, WC_FAILED,
                       "node %" PRId64 " has been cut over, and the source's fence was lifted "
                       "since; remove the node with walcap drop, or resume it with --cancel",
                       self->node->id);
    self->remote.may_start = false;
    self->remote.deadline_ms = clock_ms() + END_PATIENCE_MS;
    bool has_answered = remote_keep_running(&self->remote, &lack) == WC_OK &&
                        remote_ask(&self->remote, &end, &lack) == WC_OK;
    WC_TRY(open_target(self, "", err));
    cutover_await_end(self);
    if (has_answered && last_change_in(&end) > end.lsn)
        return wc_fail(err, WC_FAILED,
                       "the target is the application's, but something has since written to the "
                       "source, at %s, and the target lacks that; " PASSING_ADVICE
                       "; walcap verify shows the rows",
                       end.answer);
    return fallback_advance(self, err);
}

enum wc_status
fenced_undo(struct cutover *self, struct wc_error *err)
{
    struct pg *target = cutover_target_pg(self);
    if (self->note.fences_target && target) {
        poll(NULL, 0, RETURN_MS);
        WC_TRY(fence_lift(target, self->target_readers, err));
    }
    self->note.fences_target = false;
    return fallback_drop(self, err);
}
