/*
 * Has the copy do what the stream cannot. The copy's record says how the destination has each table
 * for as long as the copy is at work, and the relations do once it is finished.
 */
#include <stdlib.h>

#include "base/log.h"
#include "base/position.h"
#include "base/signals.h"
#include "config/remedy.h"
#include "engine/copy/job.h"
#include "engine/copy/moves.h"
#include "engine/copy/ruled_view.h"
#include "engine/destination.h"
#include "engine/feed/rules.h"
#include "engine/route.h"
#include "hiding.h"
#include "model/rules/rename.h"
#include "readiness.h"
#include "state/resync_marks.h"
#include "state/schema_record.h"
#include "watch.h"

/* The catalog in the snapshot of one of the copy's views. */
struct viewed {
    char *snapshot;
    struct sight sight;
    struct viewed *earlier;
};

struct mending {
    struct copy_job job;
    struct watch *watch;
    struct settings settings; /* a shallow copy, with the node's number */
    struct copy_record record;
    uint64_t position;
    struct viewed *viewed;
    struct relation *const *reshaped;
    size_t reshaped_count;
};

enum wc_status
mend_look_for_loop(struct watch *watch, struct wc_error *err)
{
    const struct settings *settings = watch->publisher->settings;
    struct db *source = NULL, *target;
    if (!settings->destination->is_database)
        return WC_OK;
    WC_TRY(db_open("target", settings->target, settings, &target, err));
    enum wc_status status = db_open("source", settings->source, settings, &source, err);
    if (status == WC_OK)
        status = route_may_loop(source, target, &watch->may_loop, err);
    db_close(source);
    db_close(target);
    return status;
}

static enum wc_status
tick(struct copy_job *job, struct wc_error *err)
{
    struct watch *watch = ((struct mending *)job)->watch;
    return watch->keep_alive(watch->context, err);
}

static bool
has_rows_to_copy(const struct watch *watch, const struct relation *relation)
{
    const struct sighting *present = relation ? relation->present : NULL;
    return relation && relation->stamps.membership && *relation->stamps.membership &&
           !(present && present->is_partitioned) &&
           (watch_is_passive(watch) || watch_may_mend(watch, relation));
}

static bool
is_due(const struct watch *watch, const struct relation *relation)
{
    return relation->doubt && watch_may_mend(watch, relation);
}

static bool
is_followed(const void *watch, const struct copy_table *table)
{
    return has_rows_to_copy(
        watch, relation_find(&((const struct watch *)watch)->relations, table->def->oid));
}

static enum wc_status
open_view(struct copy_job *job, struct copy_view **out, struct wc_error *err)
{
    struct mending *self = (struct mending *)job;
    struct watch *watch = self->watch;
    struct pg_view_config config = {.choice = job->choice,
                                    .not_before = watch->sight.snapshot.after,
                                    .publication = watch->publisher->publication,
                                    .hides_columns = true,
                                    .only_names = true};
    bool has_news;
    WC_TRY(pg_view_open_as(job->settings, &config, out, err));
    (*out)->source_id = watch->publisher->source_id;
    copy_keep_only(*out, is_followed, watch);
    struct viewed *viewed = wc_alloc(sizeof *viewed);
    *viewed = (struct viewed){wc_strdup((*out)->snapshot), .earlier = self->viewed};
    self->viewed = viewed;
    if (sight_take(&viewed->sight, watch->publisher, watch->builder, (*out)->exported, &has_news,
                   err) == WC_OK &&
        rules_wrap_view(job->settings, out, err) == WC_OK)
        return WC_OK;
    (*out)->close(*out);
    return err->status;
}

/* Even on failure it must be closed. */
static enum wc_status
mending_open(struct mending *self, struct watch *watch, struct wc_error *err)
{
    const struct publisher *publisher = watch->publisher;
    struct db *db;
    self->watch = watch;
    self->settings = *publisher->settings;
    int64_t node = self->settings.node = source_id_node(&publisher->source_id, publisher->settings);
    self->job = (struct copy_job){
        &self->settings,     watch->status,          &self->record, .has_delivered = true,
        .follows_log = true, .open_view = open_view, .tick = tick};
    WC_TRY(relations_open_database(&watch->relations, &db, err));
    WC_TRY(copy_record_load(db, node, &self->record, err));
    if (!self->settings.destination->is_database)
        return WC_OK;
    enum wc_status status = schema_record_find_node(db, publisher->source_id.database, &node, err);
    self->job.copies_all = status == WC_OK;
    return status == WC_MISSING ? WC_OK : status;
}

static void
mending_close(struct mending *self)
{
    copy_record_release(&self->record);
    db_close(self->record.db);
    string_list_free(&self->job.marked);
    for (struct viewed *viewed = self->viewed, *earlier; viewed; viewed = earlier) {
        earlier = viewed->earlier;
        free(viewed->snapshot);
        sight_release(&viewed->sight);
        free(viewed);
    }
    free(self);
}

/* Whether a copy has been at the table, and was cut short before the relation learned of it. */
static bool
is_interrupted(const struct mending *self, const struct copy_entry *entry)
{
    const struct relation *relation = relation_find(&self->watch->relations, entry->oid);
    struct snapshot snapshot;
    bool is_ahead = snapshot_parse(entry->snapshot, &snapshot) && snapshot.after > self->position;
    snapshot_release(&snapshot);
    return !entry->done || (is_ahead && relation && (relation->layout || !entry->gone) &&
                            !(relation->resynced && !strcmp(relation->resynced, entry->snapshot)));
}

static struct copy_entry *
enter(struct mending *self, const struct relation *relation, const struct table_def *def)
{
    struct copy_entry *entry = copy_record_by_oid(&self->record, relation->oid);
    bool is_new = !entry;
    entry = copy_record_enter(&self->record, entry, def ? def : relation->present->def);
    entry->done = entry->begun = true;
    entry->was_empty |= is_new && def;
    entry->replaces = false;
    entry->made_for = 0;
    struct table_def *ruled = def ? hiding_delivered(self->watch, relation, def) : NULL;
    copy_entry_define(entry, ruled);
    table_def_free(ruled);
    return entry;
}

/* NULL if the destination lacks the table. */
static const struct table_def *
delivered_def(const struct watch *watch, const struct relation *relation)
{
    return relation->def && table_builder_captures(watch->builder, relation->def) ? relation->def
                                                                                  : NULL;
}

/* A column that has only left the publication stays on the destination, as if it were its own. */
static void
spare_hidden_columns(struct watch *watch, const struct relation *relation, struct copy_entry *entry)
{
    struct layout *shown = layout_copy(relation->layout);
    for (size_t i = 0; i < shown->count; i++) {
        const struct layout_column *now =
            layout_column(relation->present->whole, shown->columns[i].number);
        shown->columns[i].flags |= now ? now->flags & COLUMN_UNPUBLISHED : 0;
    }
    layout_as_published(shown);
    if (shown->count < relation->layout->count) {
        struct table_def *def = table_builder_define(watch->builder, shown);
        table_def_free(entry->def);
        entry->def = hiding_delivered(watch, NULL, def);
        table_def_free(def);
    }
    layout_free(shown);
}

/* A new table comes last, since it may have the name of one that is gone. */
static void
recall(struct mending *self, bool new_ones)
{
    struct watch *watch = self->watch;
    EACH_RELATION (relation, &watch->relations) {
        const struct table_def *def = delivered_def(watch, relation);
        struct copy_entry *entry = copy_record_by_oid(&self->record, relation->oid);
        if (new_ones != !def || !has_rows_to_copy(watch, relation) || (entry && !entry->done) ||
            (!def && !(is_due(watch, relation) && relation->present)))
            continue;
        entry = enter(self, relation, def);
        if (def && relation->present)
            spare_hidden_columns(watch, relation, entry);
        if (is_due(watch, relation)) {
            const struct table_def *named = latest_def(relation);
            log_info("resyncing %s.%s, as %s", named->schema, named->name, relation->doubt);
            entry->done = false;
            entry->rows = 0;
            /* An unlogged table has been copied, though it was never published. */
            entry->replaces = def || entry->was_empty;
        }
    }
}

static enum wc_status
claim(struct mending *self, struct wc_error *err)
{
    struct copy_record *record = &self->record;
    WC_TRY(copy_record_claim(record, err));
    if (!lsn_parse(feed_durable(self->watch->feed), &self->position))
        return wc_fail(err, WC_FAILED, "the node has no position yet");
    record->exists = record->header.done = true;
    for (size_t i = 0; i < record->count; i++) {
        struct copy_entry *entry = record->entries[i];
        entry->done = !is_interrupted(self, entry);
        entry->replaces |= !entry->done && entry->def;
        text_replace(&entry->cursor, "");
        if (entry->done)
            copy_entry_define(entry, NULL);
    }
    return WC_OK;
}

/* What a transaction wrote before its table was published would be in neither copy nor stream. */
static enum wc_status
await_writers(struct watch *watch, struct wc_error *err)
{
#define WRITERS_SQL                                                                                \
    " FROM pg_locks WHERE mode = 'RowExclusiveLock' AND granted AND relation = ANY ($1::oid[])"    \
    " AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
    enum { PAUSE_MS = 20, QUIET_TURNS = 50 };
    struct pg *source = &watch->publisher->source;
    struct wc_buf oids = {0};
    PGresult *writers = NULL;
    wc_buf_puts(&oids, "{0");
    EACH_RELATION (relation, &watch->relations)
        if (relation->doubt && relation->present && relation->present->is_published)
            wc_buf_printf(&oids, ",%u", relation->oid);
    wc_buf_putc(&oids, '}');
    enum wc_status status =
        pg_query(source, "SELECT coalesce(array_agg(virtualtransaction), '{}')" WRITERS_SQL,
                 PG_PARAMS(wc_buf_text(&oids)), &writers, err);
    for (int turn = 1; status == WC_OK; turn++) {
        char what[256];
        status = pg_query_value(
            source,
            "SELECT format('%s, which has written to %s', coalesce('backend ' || pid, 'a prepared "
            "transaction'), relation::regclass)" WRITERS_SQL
            " AND virtualtransaction = ANY ($2::text[])",
            PG_PARAMS(wc_buf_text(&oids), PQgetvalue(writers, 0, 0)), what, sizeof what, err);
        if (status == WC_OK && turn == QUIET_TURNS)
            log_info("the resync waits for %s", what);
        if (status == WC_OK)
            status = signals_sleep(PAUSE_MS) ? watch->keep_alive(watch->context, err)
                                             : copy_fail_stopped(err);
    }
    PQclear(writers);
    wc_buf_free(&oids);
    return status == WC_MISSING ? WC_OK : status;
}

/* The view that the copy has taken the table from; NULL if none. */
static const struct viewed *
view_of(const struct mending *self, const struct relation *relation)
{
    const struct copy_entry *entry = copy_record_by_oid(&self->record, relation->oid);
    const struct viewed *viewed = entry ? self->viewed : NULL;
    while (viewed && strcmp(viewed->snapshot, entry->snapshot) != 0)
        viewed = viewed->earlier;
    return viewed ? viewed : is_due(self->watch, relation) ? self->viewed : NULL;
}

static void
adopt(struct watch *watch, struct relation *relation, const struct viewed *viewed)
{
    const struct sighting *sighting = sight_find(&viewed->sight, relation->oid);
    if (sighting) {
        relation_adopt(relation, sighting);
        rules_pin(watch->publisher->settings->rules, relation->def);
    } else {
        table_def_free(relation->def);
        relation->def = NULL;
    }
    relation_set_resynced(&watch->relations, relation, viewed->snapshot);
    relation_clear_doubt(relation);
}

static const char *
resynced_of(const struct relation *relation)
{
    return relation->resynced ? relation->resynced : "";
}

/* Changes under one name can be withheld only together, so such a family needs one snapshot. */
static void
spread_doubt_by_root(struct watch *watch)
{
    struct lookup first = {0}, doubted = {0};
    for (int turn = 0; turn < 2; turn++) {
        EACH_RELATION (relation, &watch->relations) {
            if (!watch_goes_by_root(watch, relation) || !watch_may_mend(watch, relation))
                continue;
            struct number_text root = number_text(root_of(latest_def(relation)));
            void **other = lookup_at(&first, root.text);
            *other = *other ? *other : relation;
            const struct relation *sibling = *other;
            bool is_apart = strcmp(resynced_of(relation), resynced_of(sibling)) != 0 &&
                            WC_MAX(relation->snapshot.after, sibling->snapshot.after) >
                                watch->status->read_lsn &&
                            relation->present && sibling->present && relation->layout;
            if (relation->doubt || is_apart)
                *lookup_at(&doubted, root.text) = relation;
            if (lookup_get(&doubted, root.text))
                relation_doubt(relation, "its changes go under one name with another table's");
        }
    }
    lookup_release(&first, false);
    lookup_release(&doubted, false);
}

static enum wc_status
copy_rows(struct copy_job *job, struct wc_error *err)
{
    struct mending *self = (struct mending *)job;
    struct watch *watch = self->watch;
    struct copy_view *view;
    WC_TRY(claim(self, err));
    recall(self, false);
    recall(self, true);
    WC_TRY(copy_record_save(&self->record, NULL, err));
    WC_TRY(open_view(job, &view, err));
    enum wc_status status = copy_job_run(job, view, err);
    view->close(view);
    WC_TRY(status);
    watch->status->has_recopied |= watch->recopies;
    watch->recopies = false;
    EACH_RELATION (relation, &watch->relations) {
        const struct viewed *viewed = view_of(self, relation);
        if (viewed)
            adopt(watch, relation, viewed);
    }
    spread_doubt_by_root(watch);
    return relations_store(&watch->relations, self->position, err);
}

static enum wc_status
resync(struct mending *self, struct wc_error *err)
{
    struct watch *watch = self->watch;
    /* So that a later sight compares with one that is just older than the copy. */
    WC_TRY(watch_look(watch, err));
    spread_doubt_by_root(watch);
    WC_TRY(await_writers(watch, err));
    self->job.recopies = watch->recopies;
    WC_TRY(feed_lend(watch->feed, &self->job, copy_rows, err));
    WC_TRY(readiness_check_generated(watch->publisher, err));
    /* The copy's sights have replaced the catalog that this one goes with. */
    watch->sight.fingerprint[0] = 0;
    return watch_look(watch, err);
}

enum wc_status
mend_rows(struct watch *watch, struct wc_error *err)
{
    struct mending *self = wc_alloc(sizeof *self);
    enum wc_status status = mending_open(self, watch, err);
    if (status == WC_OK)
        status = resync(self, err);
    mending_close(self);
    return status;
}

static enum wc_status
move_tables(const struct mending *self, struct wc_error *err)
{
    struct watch *watch = self->watch;
    struct table_names names = {0};
    EACH_RELATION (relation, &watch->relations)
        moves_add_table(&names, delivered_def(watch, relation));
    for (size_t i = 0; i < self->record.count; i++) {
        const struct copy_entry *entry = self->record.entries[i];
        if (is_interrupted(self, entry) && copy_entry_is_ours(entry)) {
            moves_add_table(&names, entry->def);
            moves_add_table(&names, entry->next_def);
        }
    }
    enum wc_status status = feed_move_tables(watch->feed, &names, err);
    table_names_free(&names);
    return status;
}

/* A SQL target's table moves to its new name, and a stream gets it again. */
static bool
needs_rows_again(const struct settings *settings, const struct table_def *def)
{
    const struct rules *rules = settings->rules;
    return rules_differ_for(rules->former, rules, def) ||
           (!settings->destination->is_database &&
            rules_name_otherwise(rules->former, rules, def->schema, def->name));
}

/* Sets *has_work if the destination may have rows under the former rules, and else ends those. */
static enum wc_status
look_at_rules(struct mending *self, bool has_history, bool *has_work, struct wc_error *err)
{
    struct watch *watch = self->watch;
    const struct rules *rules = self->settings.rules;
    bool concerns_rows = false;
    if (!rules->former)
        return WC_OK;
    bool has_delivered = has_history || self->record.exists;
    if (has_delivered && self->settings.destination->is_database)
        WC_TRY(move_tables(self, err));
    EACH_RELATION (relation, &watch->relations) {
        const struct table_def *def = latest_def(relation);
        if (!has_delivered || !def || !relation->def ||
            !table_builder_captures(watch->builder, def) ||
            (relation->present && relation->present->is_partitioned) ||
            !needs_rows_again(&self->settings, def))
            continue;
        concerns_rows = true;
        if (watch_is_passive(watch) || watch_may_mend(watch, relation))
            continue;
        wc_fail(err, WC_FAILED,
                "the rules of %s.%s have changed, and it cannot be resynced, as its changes go "
                "under another table's name; leave out the flags to keep the earlier rules",
                def->schema, def->name);
        return remedy_fetch_again(&self->settings, err);
    }
    *has_work |= concerns_rows;
    return concerns_rows ? WC_OK : feed_store_rules(watch->feed, err);
}

static enum wc_status
resume(struct mending *self, bool has_history, struct wc_error *err)
{
    const struct settings *settings = &self->settings;
    bool has_work = self->watch->recopies && !settings->destination->is_local;
    if (settings->destination->is_database && (settings->until || settings->max_changes))
        WC_TRY(resync_marks_read(self->record.db, settings->node, &self->job.marked, err));
    for (size_t i = 0; i < self->record.count; i++)
        has_work |= is_interrupted(self, self->record.entries[i]);
    WC_TRY(look_at_rules(self, has_history, &has_work, err));
    if (!has_work && self->job.marked.count == 0)
        return WC_OK;
    /* The job forgets the list that it is lent. */
    struct string_list marked = self->job.marked;
    enum wc_status status = resync(self, err);
    self->job.marked = marked;
    return status;
}

enum wc_status
mend_resume(struct watch *watch, uint64_t position, bool has_history, struct wc_error *err)
{
    struct mending *self = wc_alloc(sizeof *self);
    self->position = position;
    enum wc_status status = mending_open(self, watch, err);
    if (status == WC_OK)
        status = resume(self, has_history, err);
    mending_close(self);
    return status;
}

static enum wc_status
copy_shapes(struct copy_job *job, struct wc_error *err)
{
    struct mending *self = (struct mending *)job;
    struct watch *watch = self->watch;
    size_t count = self->reshaped_count;
    WC_TRY(claim(self, err));
    struct departure *tables = wc_alloc(count * sizeof *tables);
    for (size_t i = 0; i < count; i++) {
        const struct relation *relation = self->reshaped[i];
        tables[i] = (struct departure){
            enter(self, relation, relation->def),
            relation->present ? rules_define(self->settings.rules, relation->present->def) : NULL};
        tables[i].entry->done = false;
    }
    enum wc_status status = copy_record_save(&self->record, NULL, err);
    if (status == WC_OK)
        status = copy_job_reshape(job, &watch->publisher->source_id, lsn_name(watch->news_lsn).text,
                                  tables, count, err);
    for (size_t i = 0; i < count; i++)
        table_def_free(tables[i].goal);
    free(tables);
    WC_TRY(status);
    for (size_t i = 0; i < count; i++) {
        struct relation *relation = self->reshaped[i];
        if (relation->present)
            relation_adopt(relation, relation->present);
        else
            relation_forget(&watch->relations, relation);
    }
    WC_TRY(relations_store(&watch->relations, self->position, err));
    return copy_record_save(&self->record, NULL, err);
}

enum wc_status
mend_shapes(struct watch *watch, struct relation *const *relations, size_t count,
            struct wc_error *err)
{
    struct mending *self = wc_alloc(sizeof *self);
    self->reshaped = relations;
    self->reshaped_count = count;
    enum wc_status status = mending_open(self, watch, err);
    if (status == WC_OK)
        status = feed_lend(watch->feed, &self->job, copy_shapes, err);
    mending_close(self);
    return status;
}
