#include "reload.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/position.h"
#include "base/signals.h"
#include "engine/copy/links.h"
#include "engine/copy/pass.h"
#include "engine/copy/ruled_view.h"
#include "engine/destination.h"
#include "engine/schema/lookup.h"
#include "feed.h"
#include "rules.h"
#include "sql/names.h"
#include "state/database.h"

static bool
applies(const struct feed *feed)
{
    return feed->following->settings->destination->is_database;
}

static enum wc_status
open_target(const struct feed *feed, struct db **out, struct wc_error *err)
{
    const struct settings *settings = feed->following->settings;
    return db_open("target", settings->target, settings, out, err);
}

enum wc_status
feed_open_state(const struct feed *feed, struct db **out, int64_t *node, struct wc_error *err)
{
    *node = feed->node;
    return applies(feed) ? open_target(feed, out, err)
                         : state_open(feed->following->settings, out, err);
}

struct tying {
    struct lookup tables; /* the source's names, by the target's */
    struct string_list *pairs;
};

static void
add_tie(void *context, const struct table_link *link)
{
    const struct tying *tying = context;
    const char *child = lookup_get_name(&tying->tables, link->schemas[0], link->names[0]);
    const char *parent = lookup_get_name(&tying->tables, link->schemas[1], link->names[1]);
    if (!link->is_key || !child || !parent)
        return;
    string_list_add(tying->pairs, child);
    string_list_add(tying->pairs, parent);
}

static enum wc_status
read_ties(struct db *db, const char *schema, const struct string_list *tables,
          struct string_list *pairs, struct wc_error *err)
{
    struct tying tying = {.pairs = pairs};
    for (size_t i = 0; i < tables->count; i++) {
        struct place place = db_place_for(db, schema, tables->items[i]);
        char *name = db_table_for(db, place.schema, place.name);
        *lookup_at_name(&tying.tables, place.schema, name) = tables->items[i];
        free(name);
    }
    enum wc_status status = links_read(db, add_tie, &tying, err);
    lookup_release(&tying.tables, false);
    return status;
}

enum wc_status
feed_read_ties(const struct feed *feed, const char *schema, const struct string_list *tables,
               struct string_list *pairs, struct wc_error *err)
{
    if (!applies(feed))
        return WC_OK;
    struct db *db;
    bool is_replica;
    WC_TRY(open_target(feed, &db, err));
    enum wc_status status = db_act_as_replica(db, &is_replica, err);
    if (status == WC_OK && !is_replica && db_dialect(db)->checks_foreign_keys)
        status = read_ties(db, schema, tables, pairs, err);
    db_close(db);
    return status;
}

enum wc_status
feed_describe(const struct feed *feed, const char *schema, const char *name,
              const struct string_list *columns, struct table_def **out, struct wc_error *err)
{
    *out = NULL;
    if (!applies(feed))
        return WC_OK;
    struct db *db;
    WC_TRY(open_target(feed, &db, err));
    enum wc_status status = db_describe_for(db, schema, name, out, err);
    for (size_t i = 0; status == WC_OK && db_dialect(db)->uses_libpq && i < columns->count; i++) {
        int at = column_spelled(db_dialect(db), *out, columns->items[i]);
        if (at >= 0)
            text_replace(&(*out)->columns[at].name, columns->items[i]);
    }
    db_close(db);
    return status == WC_MISSING ? WC_OK : status;
}

/* A pass of the copy, into the feed's sink. */
struct streaming {
    struct copy_job job;
    struct feed *feed;
    struct copy_record record;
    struct position_text lsn;
    struct copy_view view;
    struct pass pass;
};

/* No later run writes these lines again, so it must not expect to: it goes on at the file's end. */
static enum wc_status
forget_place(struct copy_job *job, struct wc_error *err)
{
    struct source_position *position = &((struct streaming *)job)->feed->source_position;
    position->destination.offset = -1;
    return source_position_save(position, err);
}

static enum wc_status
store_place(struct copy_job *job, struct wc_error *err)
{
    struct feed *feed = ((struct streaming *)job)->feed;
    feed->unsaved = true;
    return feed_flush(feed, err);
}

static enum wc_status
show_life(struct copy_job *job, struct wc_error *err)
{
    (void)err;
    job->status->active_ms = clock_ms();
    return WC_OK;
}

static enum wc_status
start_streaming(struct streaming *self, struct feed *feed, uint64_t lsn, struct wc_error *err)
{
    const struct following *following = feed->following;
    self->job = (struct copy_job){.settings = following->settings,
                                  .status = following->status,
                                  .record = &self->record,
                                  .tick = show_life,
                                  .sink = feed->sink,
                                  .choice = &following->choice,
                                  .commits = forget_place,
                                  .synced = store_place};
    self->feed = feed;
    self->lsn = lsn_name(lsn);
    self->view = (struct copy_view){.snapshot = "", .cursor = self->lsn.text};
    self->pass = (struct pass){&self->job, .view = &self->view};
    WC_TRY(copy_record_load(NULL, feed->node, &self->record, err));
    return feed_flush(feed, err);
}

/* After a failure the sink may have half a transaction, which no checkpoint must cover. */
static enum wc_status
end_streaming(struct streaming *self, enum wc_status status)
{
    copy_record_release(&self->record);
    self->feed->failed |= status != WC_OK;
    return status;
}

static enum wc_status
stream_step(struct feed *feed, const struct reshape_step *step, uint64_t lsn, struct wc_error *err)
{
    struct format_choice former = feed->following->choice;
    former.rules = feed->following->settings->rules->former;
    struct streaming self;
    struct copy_entry entry = {.begun = true,
                               .replaces = true,
                               .def = (struct table_def *)step->before,
                               .next_def = (struct table_def *)step->after};
    enum wc_status status = start_streaming(&self, feed, lsn, err);
    if (step->has_former_name)
        self.job.choice = &former;
    if (status == WC_OK)
        status = pass_stream_steps(&self.pass, (struct copy_entry *[]){&entry}, 1, err);
    return end_streaming(&self, status);
}

static enum wc_status
put_schema(struct feed *feed, const struct table_def *before, const struct table_def *after,
           unsigned flags, struct wc_error *err)
{
    struct table *tables[] = {before ? feed_ruled_table(feed, before) : NULL,
                              after ? feed_ruled_table(feed, after) : NULL};
    const struct shape *shapes[] = {before ? &tables[0]->shape : NULL,
                                    after ? &tables[1]->shape : NULL};
    struct change change = {
        .op = CHANGE_SCHEMA, .flags = flags, .shapes = shapes, .shape_count = 2};
    enum wc_status status = feed_change(feed, &change, err);
    for (size_t i = 0; i < ARRAY_LEN(tables); i++)
        if (tables[i])
            table_release(tables[i]);
    return status;
}

static enum wc_status
take_step(struct feed *feed, const struct reshape_step *step, uint64_t lsn, struct wc_error *err)
{
    /* A reload starts by naming its table. */
    if (!applies(feed))
        return step->before ? stream_step(feed, step, lsn, err) : WC_OK;
    feed_begin(
        feed, (struct transaction){.xid = 1, .timeline = 1, .lsn = lsn, .time = clock_pg_micros()});
    feed->skipping = false;
    WC_TRY(put_schema(feed, step->before, step->after, step->may_empty ? CHANGE_RELOAD : 0, err));
    return step->may_exist ? put_schema(feed, NULL, step->after, CHANGE_LOOSE, err) : WC_OK;
}

enum wc_status
feed_reshape(struct feed *feed, const struct reshape_step *step, uint64_t lsn, struct wc_error *err)
{
    const struct rules *rules = feed->following->settings->rules;
    const struct rules *delivered = rules->former ? rules->former : rules;
    struct table_def *before = step->before ? rules_define(delivered, step->before) : NULL;
    struct table_def *after =
        step->after ? rules_define(step->ends_former ? rules : delivered, step->after) : NULL;
    enum wc_status status = feed_store_pins(feed, err);
    if (status == WC_OK)
        status = take_step(feed,
                           &(struct reshape_step){before, after, step->may_exist,
                                                  .may_empty = step->may_empty,
                                                  .has_former_name = step->has_former_name},
                           lsn, err);
    table_def_free(before);
    table_def_free(after);
    return status;
}

static enum wc_status
stream_tables(struct feed *feed, struct copy_view *view, uint64_t lsn, struct wc_error *err)
{
    struct streaming self;
    enum wc_status status = start_streaming(&self, feed, lsn, err);
    const char *cursor = view->cursor;
    view->cursor = self.view.cursor;
    self.pass.view = view;
    self.job.has_delivered = true;
    self.pass.works = wc_alloc((view->table_count + 1) * sizeof *self.pass.works);
    for (size_t i = 0; i < view->table_count; i++)
        pass_add_work(&self.pass, &view->tables[i], NULL);
    if (status == WC_OK)
        status = pass_stream(&self.pass, err);
    for (size_t i = 0; i < self.pass.count; i++) {
        if (status == WC_OK && self.pass.works[i].outdated)
            status = WC_NEW_SNAPSHOT;
        free(self.pass.works[i].name);
    }
    free(self.pass.works);
    view->cursor = cursor;
    return end_streaming(&self, status);
}

static enum wc_status
tick(const struct resync *resync, struct wc_error *err)
{
    ((struct status *)resync->context)->active_ms = clock_ms();
    return signals_stop_requested() ? copy_fail_stopped(err) : WC_OK;
}

static enum wc_status
write_tables(struct feed *feed, struct copy_view *view, struct wc_error *err)
{
    const struct settings *settings = feed->following->settings;
    struct resync resync = {settings,
                            feed->node,
                            .view = view,
                            .count = view->table_count,
                            .queues = settings->apply.dlq_table_name,
                            .tick = tick,
                            .context = feed->following->status};
    WC_TRY(feed_flush(feed, err));
    WC_TRY(open_target(feed, &resync.target, err));
    resync.tables = wc_alloc((resync.count + 1) * sizeof *resync.tables);
    for (size_t i = 0; i < resync.count; i++)
        resync.tables[i].table = &view->tables[i];
    enum wc_status status = resync_tables(&resync, err);
    for (size_t i = 0; i < resync.count && status == WC_OK; i++) {
        char *text = resynced_describe(&resync.tables[i]);
        log_info("resynced %s", text);
        free(text);
    }
    free(resync.tables);
    db_close(resync.target);
    if (status != WC_REJECTED)
        return status;
    err->status = WC_FAILED;
    return wc_remedy(err, "put that right, or give --dlq-table-name or --exclude-table, and start "
                          "again");
}

enum wc_status
feed_reload(struct feed *feed, struct copy_view **view, uint64_t lsn, struct wc_error *err)
{
    WC_TRY(feed_store_pins(feed, err));
    WC_TRY(rules_wrap_view(feed->following->settings, view, err));
    enum wc_status status =
        applies(feed) ? write_tables(feed, *view, err) : stream_tables(feed, *view, lsn, err);
    return status == WC_NEW_SNAPSHOT
               ? wc_fail(err, WC_RETRY, "a table was altered before its resync could read it")
               : status;
}
