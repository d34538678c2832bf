/* The cut-over of a source that cannot be fenced, whose writes the user must stop. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/signals.h"
#include "cutover.h"
#include "engine/carry/carry.h"
#include "sql/ddl/schema.h"
#include "state/position_table.h"
#include "state/schema_record.h"

/* InnoDB refreshes its list of transactions only if that has not been read for 0.1 s. */
enum { LOOK_EVERY_MS = 150, QUIET_MS = 2000 };

static enum wc_status
await_cursor(struct cutover *self, const char *goal, uint64_t *last_change, struct wc_error *err)
{
    struct log_watch *watch = self->remote.watch;
    for (;; signals_sleep(LOOK_EVERY_MS)) {
        struct sink_position position;
        WC_TRY(remote_keep_running(&self->remote, err));
        enum wc_status status =
            position_table_read(self->target, self->node->id, "", &position, err);
        bool is_there =
            status == WC_OK && watch->has_reached(watch, wc_buf_text(&position.cursor), goal);
        wc_buf_free(&position.cursor);
        *last_change = position.lsn;
        if (is_there || (status != WC_OK && status != WC_MISSING))
            return status;
    }
}

/* *last_change is the node's position, which only a change of its own tables moves. */
static enum wc_status
catch_up(struct cutover *self, uint64_t *last_change, struct wc_error *err)
{
    struct log_watch *watch = self->remote.watch;
    char *goal = NULL;
    enum wc_status status = watch->present(watch, &goal, err);
    if (status == WC_OK)
        status = await_cursor(self, goal, last_change, err);
    free(goal);
    return status;
}

/* WC_REJECTED, saying why, unless nothing has been written since the last change. */
static enum wc_status
check_quiet(struct cutover *self, uint64_t *last_change, struct wc_error *err)
{
    struct wc_error writers;
    uint64_t before = *last_change;
    enum wc_status status = self->remote.watch->refuse_writers(self->remote.watch, &writers);
    WC_TRY(catch_up(self, last_change, err));
    if (status != WC_OK)
        return (*err = writers).status;
    return *last_change == before ? WC_OK
                                  : wc_fail(err, WC_REJECTED, "the source is still being written");
}

enum wc_status
unfenced_check(struct cutover *self, struct wc_error *err)
{
    uint64_t last_change;
    if (self->settings->cutover.fallback_node >= 0)
        return wc_fail(err, WC_USAGE, "--fallback-node needs PostgreSQL on both sides");
    cutover_start_clock(self, 0);
    WC_TRY(catch_up(self, &last_change, err));
    WC_TRY(check_queue(self, err));
    signals_sleep(QUIET_MS / 2);
    enum wc_status status = check_quiet(self, &last_change, err);
    if (status == WC_OK && self->settings->cutover.dry_run)
        return check_sides(self, err);
    if (status != WC_REJECTED)
        return status;
    /* Rows can be compared only once they stand still. */
    struct settings definitions = *self->settings;
    struct cutover of_definitions = *self;
    definitions.copy.rows = false;
    of_definitions.settings = &definitions;
    log_info("%s, so the rows are compared only once the writes have ended", err->message);
    return check_sides(&of_definitions, err);
}

static enum wc_status
await_quiet(struct cutover *self, uint64_t *last_change, struct wc_error *err)
{
    log_info("this source gets no fence, so stop the application's writes now; waiting for that");
    struct wc_error busy = {0};
    self->paused_ms = clock_ms();
    while (clock_ms() < self->paused_ms + QUIET_MS) {
        signals_sleep(LOOK_EVERY_MS);
        enum wc_status status = check_quiet(self, last_change, err);
        if (status == WC_REJECTED) {
            busy = *err;
            self->paused_ms = clock_ms();
        } else if (status != WC_OK) {
            return busy.status == WC_OK ? status : wc_context(err, "%s", busy.message);
        }
    }
    return WC_OK;
}

/* If writes have come meanwhile, or will, the node must find the target as it left it. */
static enum wc_status
level_objects(struct cutover *self, uint64_t *last_change, struct wc_error *err)
{
    struct carry carry = {self->settings, self->node->id, self->target, .names_all = true,
                          .rechecks = self->settings->copy.rows};
    enum wc_status status = schema_record_find_node(
        self->target, self->remote.watch->source_id.database, &carry.node, err);
    if (status != WC_OK && status != WC_MISSING)
        return status;
    carry.copies_all = status == WC_OK;
    status = carry_level(&carry, err);
    if (status == WC_OK)
        status = check_quiet(self, last_change, err);
    struct wc_error later;
    if (status != WC_OK && carry_suspend_foreign_keys(&carry, &later) != WC_OK)
        log_warning("%s", later.message);
    return status;
}

enum wc_status
unfenced_hand_over(struct cutover *self, struct wc_error *err)
{
    uint64_t last_change = 0;
    struct wc_error difference;
    enum wc_status compared, status;
    do {
        WC_TRY(await_quiet(self, &last_change, err));
        WC_TRY(check_queue(self, err));
        compared = check_sides(self, &difference);
        WC_TRY(schema_set_sequences(self->target, self->settings, &(struct schema_source){0},
                                    &(struct sequence_options){0}, err));
        status = check_quiet(self, &last_change, err);
        if (status == WC_OK && compared == WC_OK && carry_applies(self->settings, self->target))
            status = level_objects(self, &last_change, err);
    } while (status == WC_REJECTED);
    WC_TRY(status);
    if (compared != WC_OK)
        return (*err = difference).status;
    WC_TRY(cutover_store(self, CUTOVER_FINISHED, err));
    return unfenced_complete(self, err);
}

enum wc_status
unfenced_complete(struct cutover *self, struct wc_error *err)
{
    self->opened_ms = clock_ms();
    log_info("the target is the application's now");
    WC_TRY(self->remote.watch->interrupt(self->remote.watch, self->node->id, err));
    cutover_await_end(self);
    return WC_OK;
}
