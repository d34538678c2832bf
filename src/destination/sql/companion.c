#include "companion.h"

#include <stdlib.h>

#include "base/position.h"
#include "engine/follower/follower.h"
#include "engine/schema/checks.h"
#include "engine/schema/unstreamed.h"
#include "kept.h"
#include "model/source_id.h"
#include "tables.h"

struct companion {
    const struct apply_config *config;
    struct schedule *schedule;
    struct follower_config following;
    struct schema_follower *follower;
    struct unstreamed unstreamed;
    struct kept kept;
    bool has_begun;
    bool has_change;          /* the transaction at work, even if the target gets none of it */
    bool has_read_unstreamed; /* within the transaction at work */
    struct lookup refreshed;  /* the OIDs of the views that it refreshes */
};

static enum wc_status
read_unstreamed(struct connection *connection, void *context, struct wc_error *err)
{
    struct companion *self = context;
    struct schema_sync sync = {self->config->settings, self->config->node,
                               .target = connection->db};
    enum wc_status status =
        unstreamed_read(&sync, self->following.copies_all, &self->unstreamed, err);
    if (status == WC_OK && !self->follower)
        status = sync_refuse_unsupported(db_pg(sync.source), sync.settings, err);
    if (status == WC_OK && !self->follower)
        status = sync_warn_of_triggers(&sync, self->following.copies_all, err);
    sync_release(&sync);
    return status;
}

static enum wc_status
read_mode(struct connection *connection, void *context, struct wc_error *err)
{
    struct companion *self = context;
    int64_t node = self->config->node;
    enum wc_status status =
        schema_record_find_node(connection->db, self->config->source_id->database, &node, err);
    self->following.copies_all = status == WC_OK;
    return status == WC_OK || status == WC_MISSING ? read_unstreamed(connection, self, err)
                                                   : status;
}

enum wc_status
companion_open(struct apply_config *config, struct schedule *schedule, const char *mark,
               struct companion **out, struct wc_error *err)
{
    struct companion *self = *out = wc_alloc(sizeof *self);
    const char *on_ddl = config->settings->apply.on_ddl;
    self->config = config;
    self->schedule = schedule;
    self->following = (struct follower_config){config->settings,
                                               config->status,
                                               config->node,
                                               mark,
                                               .queues = config->queues_refused,
                                               .pause = pause_new(),
                                               .diversion = diversion_new()};
    self->kept = (struct kept){self->following.diversion, schedule, .config = config};
    WC_TRY(schedule_run_between_batches(schedule, read_mode, self, err));
    config->drops_obstacles =
        self->following.copies_all && (!on_ddl || strcmp(on_ddl, "apply") == 0);
    self->follower = follower_new(&self->following);
    return WC_OK;
}

void
companion_close(struct companion *self)
{
    if (!self)
        return;
    follower_free(self->follower);
    pause_free(self->following.pause);
    diversion_free(self->following.diversion);
    kept_release(&self->kept);
    unstreamed_release(&self->unstreamed);
    lookup_release(&self->refreshed, false);
    free(self);
}

static bool
is_unstreamed(struct companion *self, const struct apply_table *table)
{
    if (!table || !unstreamed_has(&self->unstreamed, table->def, table->is_view))
        return false;
    if (table->is_view)
        *lookup_at(&self->refreshed, number_text(table->def->oid).text) = self;
    return true;
}

void
companion_note_claim(struct companion *self, struct part *part)
{
    const struct sink_position *position = &part->position;
    struct commit last = {{.timeline = position->timeline, .lsn = position->lsn}, .part = part};
    kept_note_commit(&self->kept, &last, wc_buf_bytes(&position->cursor), self->following.mark);
    pause_note_change(self->following.pause, &last.transaction);
}

static enum wc_status
read_marks(struct connection *connection, void *context, struct wc_error *err)
{
    struct companion *self = context;
    WC_TRY(kept_count_queue(connection, &self->kept, err));
    return follower_read_marks(self->follower, connection->db, err);
}

/* Not at the opening, since a copy comes in between. */
static enum wc_status
begin(struct companion *self, struct wc_error *err)
{
    if (WC_UNLIKELY(!self->has_begun))
        WC_TRY(schedule_run_between_batches(self->schedule, read_marks, self, err));
    self->has_begun = true;
    return WC_OK;
}

static enum wc_status
leave_out_unstreamed(struct companion *self, struct record *record, struct wc_error *err)
{
    if (record_is_row(record)) {
        const struct apply_table *table = record->of.table;
        if (WC_UNLIKELY(table->is_view || self->unstreamed.of_extensions.entries) &&
            is_unstreamed(self, table))
            record->size = 0;
        return WC_OK;
    }
    size_t count, kept = 0;
    union table_ref *refs = record_tables(record, &count);
    if (record->op == CHANGE_SCHEMA) {
        /* A new table may be an extension's. */
        if (!refs[0].table && !self->has_read_unstreamed)
            WC_TRY(schedule_run_between_batches(self->schedule, read_unstreamed, self, err));
        self->has_read_unstreamed |= !refs[0].table;
        if (is_unstreamed(self, refs[0].table) || is_unstreamed(self, refs[1].table))
            record->size = 0;
        return WC_OK;
    }
    for (size_t i = 0; i < count; i++)
        if (!is_unstreamed(self, refs[i].table))
            record->of = refs[kept++] = refs[i];
    record->size = kept > 0 ? sizeof *record + kept * sizeof *refs : 0;
    return WC_OK;
}

enum wc_status
companion_filter(struct companion *self, struct record *record,
                 const struct transaction *transaction, const struct apply_table *retired,
                 struct wc_error *err)
{
    self->has_change = true;
    WC_TRY(begin(self, err));
    WC_TRY(leave_out_unstreamed(self, record, err));
    if (diversion_phase(self->following.diversion) == DIVERSION_NONE)
        return WC_OK;
    return kept_filter(&self->kept, record, transaction, retired, err);
}

static enum wc_status
pause_if_due(struct companion *self, uint64_t lsn, const struct transaction *next, bool alters,
             struct wc_error *err)
{
    WC_TRY(begin(self, err));
    WC_TRY(follower_start(self->follower, err));
    while (pause_is_due(self->following.pause, lsn, next, alters)) {
        WC_TRY(schedule_drain(self->schedule, err));
        pause_hold(self->following.pause);
        schedule_forget_tables(self->schedule);
        WC_TRY(follower_start(self->follower, err));
    }
    return WC_OK;
}

static enum wc_status
prepare_writes(struct connection *connection, void *context, struct wc_error *err)
{
    const struct companion *self = context;
    WC_TRY(connection_mark(connection, self->following.mark, err));
    return follower_prepare_writes(self->follower, connection->db, err);
}

static enum wc_status
note_refreshes(struct connection *connection, void *context, struct wc_error *err)
{
    const struct companion *self = context;
    struct string_list oids = {0};
    enum wc_status status = WC_OK;
    lookup_keys(&self->refreshed, &oids);
    for (size_t i = 0; i < oids.count && status == WC_OK; i++)
        status = follower_note_refresh(self->follower, connection->db,
                                       (uint32_t)strtoul(oids.items[i], NULL, 10), err);
    string_list_free(&oids);
    return status;
}

enum wc_status
companion_before_commit(struct companion *self, const struct apply_batch *transaction,
                        const struct commit *commit, struct wc_bytes cursor, struct wc_error *err)
{
    const struct transaction *change = self->has_change ? &commit->transaction : NULL;
    uint64_t lsn = commit->transaction.lsn;
    self->has_read_unstreamed = self->has_change = false;
    if (change)
        pause_note_change(self->following.pause, change);
    /* A commit that only moves a cursor has no position. */
    if (lsn > 0)
        WC_TRY(pause_if_due(self, lsn - 1, change, transaction->stepwise, err));
    kept_note_commit(&self->kept, commit, cursor, transaction->mark);
    if (self->refreshed.entries)
        WC_TRY(schedule_run_between_batches(self->schedule, note_refreshes, self, err));
    lookup_release(&self->refreshed, false);
    if (transaction->changes + self->kept.rows.changes == 0 ||
        !follower_must_prepare(self->follower))
        return WC_OK;
    WC_TRY(schedule_run_between_batches(self->schedule, prepare_writes, self, err));
    schedule_forget_tables(self->schedule);
    return WC_OK;
}

enum wc_status
companion_after_commit(struct companion *self, struct wc_error *err)
{
    return kept_join_if_due(&self->kept, err);
}

enum wc_status
companion_idle(struct companion *self, struct wc_error *err)
{
    WC_TRY(pause_if_due(self, self->config->status->read_lsn, NULL, false, err));
    return kept_join_if_due(&self->kept, err);
}

enum wc_status
companion_aim(struct companion *self, bool *has_news, struct wc_error *err)
{
    return follower_aim(self->follower, has_news, err);
}

enum wc_status
companion_finish(struct companion *self, struct wc_error *err)
{
    WC_TRY(begin(self, err));
    follower_stop(self->follower);
    WC_TRY(kept_join_if_due(&self->kept, err));
    WC_TRY(schedule_drain(self->schedule, err));
    return follower_finish(self->follower, err);
}
