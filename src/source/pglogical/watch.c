#include "watch.h"

#include <stdarg.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/log.h"
#include "base/position.h"
#include "base/signals.h"
#include "engine/copy/names.h"
#include "engine/destination.h"
#include "format/format.h"
#include "hiding.h"
#include "model/selection.h"

enum {
    LOOK_EVERY_MS = 1000,
    COUNT_EVERY_MS = 60000, /* the writes to tables that cannot be published */
    SHARE_OF_TIME = 10,     /* each of the two rests for this many times as long as it took */
};

void
watch_release(struct watch *watch)
{
    relations_release(&watch->relations);
    sight_release(&watch->sight);
    table_builder_free(watch->builder);
    lookup_release(&watch->told, false);
}

void
watch_warn(struct watch *watch, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    void **told = lookup_at(&watch->told, text);
    if (!*told)
        log_warning("%s", text);
    *told = watch;
}

bool
watch_is_passive(const struct watch *watch)
{
    const struct publication *publication = &watch->sight.publication;
    return watch->may_loop || !publication->all_operations ||
           (feed_format(watch->feed)->format->follows_plugin && !publication->keeps);
}

bool
watch_goes_by_root(const struct watch *watch, const struct relation *relation)
{
    const struct table_def *def = latest_def(relation);
    if (!watch->sight.publication.via_root || !def)
        return false;
    if (relation->present && relation->present->is_partitioned)
        return true;
    for (size_t i = 0; i < def->ancestor_count; i++) {
        const struct sighting *ancestor = sight_find(&watch->sight, def->ancestors[i].oid);
        if (ancestor && ancestor->is_published)
            return true;
    }
    return false;
}

/* Only a target that fetch has filled is known to have the partitions under such a name. */
bool
watch_may_mend(const struct watch *watch, const struct relation *relation)
{
    bool has_partitions =
        watch->starts_at_copy && watch->publisher->settings->destination->is_database;
    return !watch_is_passive(watch) && (has_partitions || !watch_goes_by_root(watch, relation));
}

bool
watch_has_moved(const struct relation *relation)
{
    const struct sighting *present = relation->present;
    return relation->def &&
           (!present || strcmp(relation->stamps.links, present->stamps.links) != 0);
}

bool
watch_is_behind(const struct relation *relation)
{
    return watch_has_moved(relation) ||
           (relation->def && !copy_defs_agree(relation->def, relation->present->def));
}

static bool
only_warns(const struct settings *settings)
{
    return settings->destination->is_local || strcmp(settings->apply.on_ddl, "ignore") == 0;
}

enum wc_status
watch_raise(struct watch *watch, struct relation *relation, uint64_t lsn, struct wc_error *err)
{
    const struct table_def *def = latest_def(relation);
    if (!def || only_warns(watch->publisher->settings)) {
        if (def)
            log_warning("table %s.%s has changed by " LSN_FMT ": %s", def->schema, def->name,
                        LSN_ARGS(lsn), relation->doubt);
        relation_clear_doubt(relation);
        return WC_OK;
    }
    struct wc_buf pattern = {0};
    pattern_put_word(&pattern, def);
    wc_fail(err, WC_FAILED,
            "table %s.%s has changed by " LSN_FMT ", and walcap cannot follow: %s; make the same "
            "change on the target, and pass it with --on-ddl ignore --until " LSN_FMT
            ", or leave the table out with --exclude-table %s",
            def->schema, def->name, LSN_ARGS(lsn), relation->doubt, LSN_ARGS(lsn),
            wc_buf_text(&pattern));
    wc_buf_free(&pattern);
    return WC_FAILED;
}

static bool
is_textual(const struct column_def *column)
{
    return column->family == FAMILY_TEXT || column->family == FAMILY_VARCHAR;
}

/* The same bytes may print differently under another type. NULL if there is no such column. */
static const char *
retyped_column(const struct table_def *before, const struct table_def *after)
{
    const struct column_def *then = before->columns, *end = then + before->column_count;
    for (const struct column_def *now = after->columns; now < after->columns + after->column_count;
         now++) {
        while (then < end && then->number < now->number)
            then++;
        if (then < end && then->number == now->number && then->base.oid != now->base.oid &&
            !(is_textual(then) && is_textual(now)))
            return now->name;
    }
    return NULL;
}

/* A rewrite gives rows new values only together with a change of the columns. */
static void
judge_stamps(const struct watch *watch, struct relation *relation)
{
    const struct sighting *present = relation->present;
    const struct stamps *then = &relation->stamps, *now = &present->stamps;
    bool is_refiled = then->file != now->file;
    const char *retyped = relation->def ? retyped_column(relation->def, present->def) : NULL;
    if (present->is_view && (!relation->layout || strcmp(then->membership, now->membership) != 0))
        relation_doubt(relation, "it is a materialized view, and may have been refreshed");
    if (!relation->layout && !(present->is_published && present->is_inborn))
        relation_doubt(relation,
                       "it has joined the publication, and no change has the rows that it had");
    if (strcmp(then->membership, now->membership) != 0)
        relation_doubt(relation, "its place in the publication has changed");
    if (is_refiled && (strcmp(then->columns, now->columns) != 0 ||
                       (relation->layout && !layout_same_shape(relation->layout, present->layout))))
        relation_doubt(relation, "its rows may have got new values, which pgoutput does not send");
    /* The target's old rows need not fit the new columns. */
    if (!present->is_logged && strcmp(then->columns, now->columns) != 0)
        relation_doubt(relation, "it is unlogged, and its columns have changed");
    if (retyped)
        relation_doubt(relation, "column %s has another type", retyped);
    if (sight_has_changed_values(&watch->sight, present, then->types))
        relation_doubt(relation, "a label or an attribute of one of its types has changed");
    if (relation->def && !table_builder_captures(watch->builder, relation->def))
        relation_doubt(relation, "it has joined the selected tables");
    /* It may have been unlogged meanwhile. And version 10 sends no TRUNCATE. */
    relation->is_refiled |=
        is_refiled && present->is_logged &&
        (!present->is_listed || watch->publisher->server.version->number < 110000);
}

/* For a table that is new, or that the first release has stored. */
static void
meet(struct watch *watch, struct relation *relation)
{
    const struct sighting *present = relation->present;
    stamps_assign(&relation->stamps, &present->stamps);
    if (!relation->layout)
        return;
    relation->def = table_builder_define(watch->builder, relation->layout);
    relation->stamps.file = relation->layout->filenode;
    relation->unstored = true;
}

static void
take_news(struct watch *watch, struct relation *relation)
{
    const struct sighting *present = relation->present;
    struct stamps *stamps = &relation->stamps;
    if (!stamps->columns)
        meet(watch, relation);
    hiding_take_sight(watch, relation);
    if (present->is_captured && *present->stamps.membership)
        judge_stamps(watch, relation);
    else if (relation->doubt)
        relation_clear_doubt(relation);
    if (present->is_captured && present->is_logged && *stamps->membership &&
        !*present->stamps.membership && !present->is_partitioned)
        log_warning("table %s.%s has left the publication, so its later changes are not delivered",
                    present->def->schema, present->def->name);
    relation->unstored |= stamps->file != present->stamps.file ||
                          strcmp(stamps->columns, present->stamps.columns) != 0 ||
                          strcmp(stamps->membership, present->stamps.membership) != 0 ||
                          strcmp(stamps->types, present->stamps.types) != 0;
    char *links = wc_strdup(stamps->links);
    stamps_assign(stamps, &present->stamps);
    text_replace(&stamps->links, links);
    free(links);
}

/* A partitioned table has no changes, unless those of its partitions go under its name. */
static bool
has_changes(const struct sight *sight, const struct sighting *table)
{
    return *table->stamps.membership && (!table->is_partitioned || sight->publication.via_root);
}

static enum wc_status
take_all_news(struct watch *watch, struct wc_error *err)
{
    const struct sight *sight = &watch->sight;
    for (const struct sighting *table = sight->tables; table < sight->tables + sight->count;
         table++)
        if (has_changes(sight, table))
            relation_enter(&watch->relations, table->layout->oid);
    EACH_RELATION (relation, &watch->relations)
        if ((relation->present = sight_find(sight, relation->oid)))
            take_news(watch, relation);
    EACH_RELATION (relation, &watch->relations) {
        const struct sighting *present = relation->present;
        if (relation->doubt && present && present->is_partitioned && !has_changes(sight, present))
            relation_clear_doubt(relation);
        if (relation->doubt && only_warns(watch->publisher->settings) &&
            !watch_may_mend(watch, relation))
            WC_TRY(watch_raise(watch, relation, sight->snapshot.after, err));
    }
    watch->news_lsn = sight->snapshot.after;
    /* The stream ends where the WAL is flushed, which a commit brings about. */
    return watch->publisher->server.standby
               ? WC_OK
               : pg_query(&watch->publisher->source, "SELECT txid_current()", NULL, NULL, err);
}

enum wc_status
watch_look(struct watch *watch, struct wc_error *err)
{
    int64_t started_ms = clock_ms();
    bool has_news, has_altered;
    do {
        WC_TRY(sight_take(&watch->sight, watch->publisher, watch->builder, NULL, &has_news, err));
        if (has_news)
            WC_TRY(take_all_news(watch, err));
        WC_TRY(upkeep_publication(watch, &has_altered, err));
    } while (has_altered);
    int64_t now = clock_ms();
    watch->types_lsn = watch->sight.snapshot.before;
    watch->look_due_ms = now + WC_MAX((now - started_ms) * SHARE_OF_TIME, LOOK_EVERY_MS);
    return WC_OK;
}

/*
 * A commit is decoded a moment before other sessions see it. The wait has a limit, since a
 * synchronous commit may be waiting for us.
 */
static enum wc_status
await_visibility(struct watch *watch, uint32_t xid, struct wc_error *err)
{
    enum { PATIENCE_MS = 3000, PAUSE_MS = 2 };
    static const char sql[] = "SELECT count(*) > 0 FROM pg_locks"
                              " WHERE transactionid::text = $1 AND mode = 'ExclusiveLock'";
    char running[2];
    for (int64_t deadline = clock_ms() + PATIENCE_MS; watch->visible_xid != xid;) {
        WC_TRY(pg_query_value(&watch->publisher->source, sql, PG_PARAMS(number_text(xid).text),
                              running, sizeof running, err));
        if (*running == 'f' || clock_ms() > deadline || !signals_sleep(PAUSE_MS))
            watch->visible_xid = xid;
    }
    return WC_OK;
}

enum wc_status
watch_look_past(struct watch *watch, const struct transaction *transaction, bool only_types,
                struct wc_error *err)
{
    bool is_current =
        only_types ? transaction->lsn <= watch->types_lsn
                   : snapshot_sees(&watch->sight.snapshot, transaction->xid, transaction->lsn);
    if (!is_current && only_types)
        WC_TRY(sight_has_present_types(&watch->sight, watch->publisher, &is_current,
                                       &watch->types_lsn, err));
    if (is_current)
        return WC_OK;
    WC_TRY(await_visibility(watch, transaction->xid, err));
    return watch_look(watch, err);
}

enum wc_status
watch_store(struct watch *watch, struct wc_error *err)
{
    uint64_t durable;
    if (relations_are_stored(&watch->relations))
        return WC_OK;
    WC_TRY(feed_flush(watch->feed, err));
    return lsn_parse(feed_durable(watch->feed), &durable)
               ? relations_store(&watch->relations, durable, err)
               : WC_OK;
}

static bool
is_followed(const struct watch *watch, const struct relation *relation)
{
    const struct sighting *present = relation->present;
    bool had_it = relation->def && table_builder_captures(watch->builder, relation->def);
    return relation->stamps.membership && *relation->stamps.membership &&
           (had_it || (present && present->is_captured));
}

/* Says what a table needs, now that the stream has passed the sight. True if that is its shape. */
static bool
judge_settled(struct watch *watch, struct relation *relation)
{
    const struct sighting *present = relation->present;
    if (watch_is_passive(watch) || !is_followed(watch, relation) || relation->doubt ||
        (present && present->is_partitioned))
        return false;
    bool may_mend = watch_may_mend(watch, relation);
    if (relation->is_refiled && present)
        relation_doubt(relation, "it has been rewritten, and may have been unlogged or emptied");
    else if (!may_mend && watch_has_moved(relation))
        relation_doubt(relation, "it has left the table whose name its changes go under");
    else if (may_mend && !relation->layout && present)
        relation_doubt(relation, "it is new");
    return may_mend && !relation->doubt && watch_is_behind(relation);
}

/* Brings up to date the tables that the destination has no part in. */
static void
tidy(struct watch *watch)
{
    for (struct relation *relation = watch->relations.by_oid, *next; relation; relation = next) {
        const struct sighting *present = relation->present;
        next = relation->hh.next;
        if (!present)
            relation_forget(&watch->relations, relation);
        else if (*present->stamps.membership && (!relation->layout || watch_is_behind(relation)) &&
                 !(present->is_partitioned && !watch_may_mend(watch, relation)))
            relation_adopt(relation, present);
    }
}

/*
 * A resync takes a table's relatives along, and must find them in the shape that it has itself. A
 * new table has none yet, so there the others get their shapes first, which spares them the resync.
 */
static enum wc_status
settle_tables(struct watch *watch, struct wc_buf *behind, struct wc_error *err)
{
    bool has_doubt = false, has_shaped_doubt = watch->recopies;
    uint64_t lsn = watch->news_lsn;
    EACH_RELATION (relation, &watch->relations) {
        if (judge_settled(watch, relation))
            wc_buf_put(behind, (const void *)&relation, sizeof(struct relation *));
        if (relation->doubt && !watch_may_mend(watch, relation))
            WC_TRY(watch_raise(watch, relation, lsn, err));
        has_doubt |= relation->doubt != NULL;
        has_shaped_doubt |= relation->doubt && relation->def;
    }
    if (!has_shaped_doubt && behind->len > 0)
        WC_TRY(mend_shapes(watch, (struct relation *const *)(const void *)behind->ptr,
                           behind->len / sizeof(struct relation *), err));
    if (has_doubt || watch->recopies)
        return mend_rows(watch, err);
    if (!watch_is_passive(watch))
        tidy(watch);
    watch->news_lsn = 0;
    return watch_store(watch, err);
}

static enum wc_status
settle(struct watch *watch, struct wc_error *err)
{
    struct wc_buf behind = {0};
    bool has_work = false;
    EACH_RELATION (relation, &watch->relations)
        has_work = has_work || relation->doubt || relation->is_refiled || !relation->layout ||
                   watch_is_behind(relation);
    if (has_work)
        WC_TRY(mend_look_for_loop(watch, err));
    enum wc_status status = settle_tables(watch, &behind, err);
    wc_buf_free(&behind);
    return status;
}

/*
 * Puts in doubt the tables that no publication has: all, or those that have been written. The rows
 * of unlogged ones are level_tables' concern.
 */
static enum wc_status
doubt_unpublished(struct watch *watch, bool all, struct wc_error *err)
{
    static const char sql[] = "SELECT pg_stat_get_tuples_inserted($1) + pg_relation_filenode($1)::"
                              "int8 + pg_stat_get_tuples_updated($1) + "
                              "pg_stat_get_tuples_deleted($1)";
    EACH_RELATION (relation, &watch->relations) {
        const struct sighting *present = relation->present;
        char writes[24] = "";
        if (!present || !present->is_captured || !present->is_logged ||
            strcmp(present->stamps.membership, LEVELLED) != 0)
            continue;
        enum wc_status status =
            pg_query_value(&watch->publisher->source, sql,
                           PG_PARAMS(number_text(relation->oid).text), writes, sizeof writes, err);
        if (status != WC_OK && status != WC_MISSING)
            return status;
        if (all || relation->writes != strtoll(writes, NULL, 10)) {
            relation_doubt(relation, "it is not published");
            watch->news_lsn = WC_MAX(watch->news_lsn, 1U);
        }
        relation->writes = strtoll(writes, NULL, 10);
    }
    watch->count_due_ms = clock_ms() + COUNT_EVERY_MS;
    return WC_OK;
}

enum wc_status
watch_take_turn(struct watch *watch, uint64_t position, struct wc_error *err)
{
    struct status *status = watch->status;
    bool is_aimed = watch->publisher->settings->until;
    int64_t now = clock_ms();
    bool is_asked[WATCH_REQUESTS];
    for (size_t i = 0; i < WATCH_REQUESTS; i++) {
        uint64_t asked = status->watch_asked[i];
        is_asked[i] = asked > watch->answering[i];
        watch->answering[i] = asked;
    }
    bool levels = is_asked[WATCH_ROWS];
    bool has_moved = WC_MAX(position, status->source_lsn) > watch->sight.snapshot.before;
    if (levels || is_asked[WATCH_SHAPES] || (!is_aimed && has_moved && now >= watch->look_due_ms))
        WC_TRY(watch_look(watch, err));
    if (levels || (!is_aimed && now >= watch->count_due_ms))
        WC_TRY(doubt_unpublished(watch, levels, err));
    if (watch->news_lsn && position >= WC_MAX(watch->news_lsn, watch->relations.withheld_until)) {
        WC_TRY(settle(watch, err));
        int64_t ended_ms = clock_ms();
        watch->count_due_ms =
            WC_MAX(watch->count_due_ms, ended_ms + (ended_ms - now) * SHARE_OF_TIME);
    }
    for (size_t i = 0; i < WATCH_REQUESTS && !watch->news_lsn; i++)
        status->watch_answered[i] = watch->answering[i];
    return WC_OK;
}

enum wc_status
watch_start(struct watch *watch, struct converter *converter, uint64_t position,
            struct wc_error *err)
{
    struct publisher *publisher = watch->publisher;
    bool begun, has_news;
    watch->builder = table_builder_new(publisher, watch->feed, converter);
    watch->relations.publisher = publisher;
    watch->recopies = publisher->settings->copy.recopy.count > 0 && !watch->status->has_recopied;
    WC_TRY(mend_look_for_loop(watch, err));
    WC_TRY(publisher_look_at_target(publisher, err));
    WC_TRY(relations_load(&watch->relations, position, &begun, err));
    WC_TRY(sight_take(&watch->sight, publisher, watch->builder, NULL, &has_news, err));
    if (!begun)
        WC_TRY(relations_begin(&watch->relations, &watch->sight, watch->sight.snapshot.after, err));
    WC_TRY(take_all_news(watch, err));
    WC_TRY(watch_look(watch, err));
    WC_TRY(doubt_unpublished(watch, true, err));
    return mend_resume(watch, position, begun, err);
}
