#include "relations.h"

#include <stdlib.h>
#include <uthash.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/log.h"
#include "base/signals.h"
#include "engine/destination.h"
#include "engine/route.h"
#include "layout_history.h"

/* A table from one Relation message on. */
struct version {
    struct relation *relation;
    struct table *table;
    struct table *before; /* of a schema change; NULL where the table is new */
    bool announces;
    unsigned flags;
};

struct relation {
    uint32_t oid;
    struct layout *layout; /* the last that was studied */
    bool unstored;
    struct version version; /* the one in effect; without a table until this session has one */
    UT_hash_handle hh;
};

struct relations {
    struct publisher *publisher;
    struct feed *feed;
    struct table_builder *table_builder;
    struct relation *by_oid;
    struct wc_buf coming; /* struct version */
    size_t advanced;
    uint32_t visible_xid;
};

static struct relation *
find(const struct relations *relations, uint32_t oid)
{
    struct relation *relation;
    HASH_FIND(hh, relations->by_oid, &oid, sizeof oid, relation);
    return relation;
}

static enum wc_status
remember(void *context, struct layout *layout, struct wc_error *err)
{
    (void)err;
    struct relations *relations = context;
    struct relation *relation = find(relations, layout->oid);
    if (!relation) {
        relation = wc_alloc(sizeof *relation);
        relation->oid = layout->oid;
        HASH_ADD(hh, relations->by_oid, oid, sizeof relation->oid, relation);
    }
    layout_free(relation->layout);
    relation->layout = layout;
    return WC_OK;
}

enum wc_status
relations_open(struct publisher *publisher, struct feed *feed, struct converter *converter,
               uint64_t position, struct relations **out, struct wc_error *err)
{
    bool begun;
    *out = wc_alloc(sizeof **out);
    **out = (struct relations){.publisher = publisher,
                               .feed = feed,
                               .table_builder = table_builder_new(publisher, feed, converter)};
    WC_TRY(layout_history_load(publisher, position, remember, *out, &begun, err));
    return begun ? WC_OK : layout_history_begin(publisher, 0, remember, *out, err);
}

static struct version *
coming_versions(const struct relations *relations, size_t *count)
{
    *count = relations->coming.len / sizeof(struct version);
    return (void *)relations->coming.ptr;
}

static void
end_version(struct version *version)
{
    table_release(version->table);
    table_release(version->before);
}

void
relations_free(struct relations *relations)
{
    if (!relations)
        return;
    size_t count;
    struct version *versions = coming_versions(relations, &count);
    for (size_t i = relations->advanced; i < count; i++)
        end_version(&versions[i]);
    wc_buf_free(&relations->coming);

    struct relation *relation = relations->by_oid;
    HASH_CLEAR(hh, relations->by_oid);
    for (struct relation *next; relation; relation = next) {
        next = relation->hh.next;
        end_version(&relation->version);
        layout_free(relation->layout);
        free(relation);
    }
    table_builder_free(relations->table_builder);
    free(relations);
}

/*
 * A commit is decoded a moment before other sessions see it. The wait has a limit, since a
 * synchronous commit may be waiting for us.
 */
static enum wc_status
await_visibility(struct relations *relations, uint32_t xid, struct wc_error *err)
{
    enum { PATIENCE_MS = 3000, PAUSE_MS = 2 };
    static const char sql[] = "SELECT count(*) > 0 FROM pg_locks"
                              " WHERE transactionid::text = $1 AND mode = 'ExclusiveLock'";
    char text[16];
    char running[2] = "t";
    snprintf(text, sizeof text, "%u", xid);
    for (int64_t deadline = clock_ms() + PATIENCE_MS; relations->visible_xid != xid;) {
        WC_TRY(pg_query_value(&relations->publisher->source, sql, PG_PARAMS(text), running,
                              sizeof running, err));
        if (*running == 'f' || clock_ms() > deadline || !signals_sleep(PAUSE_MS))
            relations->visible_xid = xid;
    }
    return WC_OK;
}

static enum wc_status
keep_layout(void *place, struct layout *layout, struct wc_error *err)
{
    (void)err;
    *(struct layout **)place = layout;
    return WC_OK;
}

static bool
same_name(const struct layout *a, const struct layout *b)
{
    return strcmp(a->name, b->name) == 0 && strcmp(a->schema, b->schema) == 0;
}

/* pgoutput says nothing when a table is dropped, or renamed and then left alone. */
static bool
takes_another_name(const struct relations *relations, const struct layout *layout, uint64_t lsn)
{
    for (const struct relation *other = relations->by_oid; other; other = other->hh.next)
        if (other->oid != layout->oid && other->layout->since < lsn &&
            same_name(other->layout, layout))
            return true;
    return false;
}

/* NULL when there is none. The caller frees it. */
static char *
describe_doubt(const struct column_matching *column_matching)
{
    const char *column = column_matching->column;
    switch (column_matching->doubt) {
    case DOUBT_COLUMNS:
        return wc_format("the catalog no longer tells whether column %s is new, or an earlier one",
                         column);
    case DOUBT_PUBLICATION:
        return wc_format("column %s has joined or left the publication", column);
    case DOUBT_REWRITE:
        return wc_format("column %s may have got new values in every row, which pgoutput does not "
                         "send",
                         column);
    case DOUBT_JOINED:
        return wc_strdup("it has joined the publication, and no change has the rows that it had");
    default:
        return NULL;
    }
}

static enum wc_status
raise_doubt(const struct relations *relations, const struct version *version, uint64_t lsn,
            const char *doubt, struct wc_error *err)
{
    const struct settings *settings = relations->publisher->settings;
    const struct shape *shape = &version->table->shape;
    if (settings->destination->is_local || strcmp(settings->apply.on_ddl, "ignore") == 0) {
        log_warning("table %s has changed by the commit at " LSN_FMT ": %s", shape->log_name,
                    LSN_ARGS(lsn), doubt);
        return WC_OK;
    }
    struct wc_buf pattern = {0};
    shell_word_put(&pattern, shape->pattern);
    wc_fail(err, WC_FAILED,
            "table %s has changed by the commit at " LSN_FMT ", and walcap cannot follow: %s; make "
            "the same change on the target, and pass it with --on-ddl ignore --until " LSN_FMT
            ", or leave the table out with --exclude-table %s",
            shape->log_name, LSN_ARGS(lsn), doubt, LSN_ARGS(lsn), wc_buf_text(&pattern));
    wc_buf_free(&pattern);
    return WC_FAILED;
}

/* known is what was remembered, and before is that unless it is newer than the commit. */
static enum wc_status
begin_version(struct relations *relations, const struct layout *known, const struct layout *before,
              const struct column_matching *column_matching, const struct transaction *transaction,
              struct version *version, struct wc_error *err)
{
    uint64_t lsn = transaction->lsn;
    const struct route *route = transaction->route;
    const struct layout *layout = column_matching->layout;
    bool changed = before && !layout_same_shape(before, layout);
    WC_TRY(table_builder_make(relations->table_builder, layout, lsn, &version->table, err));
    if (changed)
        WC_TRY(table_builder_make(relations->table_builder, before, 0, &version->before, err));
    version->announces = !known || (changed && column_matching->doubt != DOUBT_COLUMNS &&
                                    column_matching->doubt != DOUBT_PUBLICATION);

    /* A table that is gone by now may have been there all along. */
    version->flags = !known && layout->filenode == 0 ? CHANGE_LOOSE : 0;

    bool is_older = known && !before;
    char *doubt = is_older ? NULL : describe_doubt(column_matching);
    bool has_new_name = !known || (before && !same_name(before, layout));
    if (!doubt && has_new_name && takes_another_name(relations, layout, lsn))
        doubt = wc_strdup("it has the name of an earlier table, which was dropped or renamed");
    bool target_made_it = route && route_alters(route) && route_is_echo(route, layout->schema);
    enum wc_status status = doubt && version->table->captured && !target_made_it
                                ? raise_doubt(relations, version, lsn, doubt, err)
                                : WC_OK;
    free(doubt);
    return status;
}

static bool
packs_alike(const struct layout *a, const struct layout *b)
{
    struct wc_buf packed[2] = {0};
    layout_pack(a, &packed[0]);
    layout_pack(b, &packed[1]);
    bool alike = wc_bytes_equal(wc_buf_bytes(&packed[0]), wc_buf_bytes(&packed[1]));
    wc_buf_free(&packed[0]);
    wc_buf_free(&packed[1]);
    return alike;
}

enum wc_status
relations_study(struct relations *relations, const struct transaction *transaction,
                const struct pgoutput_message *message, struct wc_error *err)
{
    struct publisher *publisher = relations->publisher;
    struct layout *present = NULL;
    if (message->kind == PGOUTPUT_TYPE) {
        table_builder_note_type(relations->table_builder, message);
        return WC_OK;
    }
    WC_TRY(await_visibility(relations, transaction->xid, err));
    WC_TRY(layouts_read(&publisher->source, publisher->publication, message->oid, keep_layout,
                        &present, err));

    const struct relation *relation = find(relations, message->oid);
    const struct layout *known = relation ? relation->layout : NULL;
    const struct layout *before = known && known->since < transaction->lsn ? known : NULL;
    struct column_matching column_matching = layout_match_columns(before, message, present);
    layout_free(present);

    struct version version = {0};
    bool is_new = !before || !packs_alike(before, column_matching.layout);
    enum wc_status status =
        begin_version(relations, known, before, &column_matching, transaction, &version, err);
    remember(relations, column_matching.layout, err);
    version.relation = find(relations, message->oid);
    version.relation->unstored |= is_new;
    wc_buf_put(&relations->coming, &version, sizeof version);
    return status;
}

enum wc_status
relations_store(struct relations *relations, uint64_t lsn, struct wc_error *err)
{
    size_t version_count;
    size_t count = 0;
    const struct version *versions = coming_versions(relations, &version_count);
    struct layout **layouts = wc_alloc(version_count * sizeof *layouts);
    for (size_t i = 0; i < version_count; i++) {
        if (versions[i].relation->unstored)
            layouts[count++] = versions[i].relation->layout;
        versions[i].relation->unstored = false;
    }
    /* A target with one writer must have finished its own transaction. */
    enum wc_status status = count > 0 ? feed_flush(relations->feed, err) : WC_OK;
    if (status == WC_OK && count > 0)
        status = layout_history_store(relations->publisher, lsn, layouts, count, err);
    free(layouts);
    return status;
}

void
relations_advance(struct relations *relations)
{
    size_t count;
    struct version version = coming_versions(relations, &count)[relations->advanced++];
    end_version(&version.relation->version);
    version.relation->version = version;
    if (relations->advanced == count)
        relations->advanced = relations->coming.len = 0;
}

/* A partition that is published through its root is described too, but never used. */
enum wc_status
relations_use(struct relations *relations, uint32_t oid, struct table **out, struct wc_error *err)
{
    struct relation *relation = find(relations, oid);
    *out = relation ? relation->version.table : NULL;
    if (!*out || !relation->version.announces)
        return WC_OK;
    struct version *version = &relation->version;
    const struct shape *shapes[] = {version->before ? &version->before->shape : NULL,
                                    &version->table->shape};
    struct change change = {
        .op = CHANGE_SCHEMA,
        .flags = version->flags,
        .shapes = shapes,
        .shape_count = ARRAY_LEN(shapes),
    };
    version->announces = false;
    return feed_change(relations->feed, &change, err);
}
