/*
 * Applies a transaction's catalog events, and tells what they mean for the output: schema changes,
 * reloads, and the TRUNCATE that has no record before version 11.
 */
#include <stdlib.h>
#include <uthash.h>

#include "internal.h"
#include "walcap/log.h"

/* What the transaction did to one table. */
struct touched {
    uint32_t oid;
    bool changed;         /* it is among the decoder's changed_oids */
    struct table *before; /* held while it is changed; NULL for a new table */
    bool has_new_file;
    uint32_t rewrite_of; /* it is the transient table of a rewrite of that one */
    bool in_rewrite;
    bool refilled; /* that rewrite has written something */
    UT_hash_handle hh;
};

static struct touched *
find_touched(const struct decoder *decoder, uint32_t oid)
{
    struct touched *touched;
    HASH_FIND(hh, decoder->touched, &oid, sizeof oid, touched);
    return touched;
}

static struct touched *
make_touched(struct decoder *decoder, uint32_t oid)
{
    struct touched *touched = find_touched(decoder, oid);
    if (!touched) {
        touched = wc_alloc(sizeof *touched);
        touched->oid = oid;
        HASH_ADD(hh, decoder->touched, oid, sizeof oid, touched);
    }
    return touched;
}

uint32_t
ddl_rewrite_target(struct decoder *decoder, const struct row *relation)
{
    const struct touched *touched = find_touched(decoder, relation->n[ROW_OID]);
    return touched ? touched->rewrite_of : 0;
}

/* NULL for what is not there, or is no table. */
static struct table *
table_now(struct decoder *decoder, uint32_t oid)
{
    const struct row *relation = catalog_find(decoder->config.catalog, PG_CLASS, oid);
    if (!relation || !relation_holds_rows(relation) || ddl_rewrite_target(decoder, relation))
        return NULL;
    return shapes_get(decoder->shapes, relation);
}

/* Remembers the table's shape, before the first of the events that may change it. */
static void
touch(struct decoder *decoder, uint32_t oid, bool is_new)
{
    struct touched *touched = find_touched(decoder, oid);
    if (decoder->config.choice->format->follows_plugin || (touched && touched->changed))
        return;
    struct table *before = table_now(decoder, oid);
    if (!before && !is_new)
        return;
    touched = make_touched(decoder, oid);
    touched->changed = true;
    touched->before = before ? table_hold(before) : NULL;
    field_put_u32(&decoder->changed_oids, oid);
}

static void
warn_of_selection(const struct decoder *decoder, const struct table *table)
{
    log_warning("%s %s the selected tables at " LSN_FMT "; %s", table->shape.log_name,
                table->captured ? "joins" : "leaves", LSN_ARGS(decoder->transaction.lsn),
                table->captured ? "the rows that it has by then are not delivered"
                                : "its changes are no longer delivered");
}

enum wc_status
ddl_flush(struct decoder *decoder, struct wc_error *err)
{
    for (size_t at = 0; at < decoder->changed_oids.len; at += sizeof(uint32_t)) {
        struct touched *touched =
            make_touched(decoder, wc_load_u32(decoder->changed_oids.ptr + at));
        struct table *before = touched->before;
        struct table *after = table_now(decoder, touched->oid);
        bool captured = (before && before->captured) || (after && after->captured);
        if (before && after && before->captured != after->captured)
            warn_of_selection(decoder, after);
        if (captured && !(before && after && shapes_equal(&before->shape, &after->shape)))
            WC_TRY(
                emit_tables(decoder, CHANGE_SCHEMA, 0, (struct table *[]){before, after}, 2, err));
        table_release(before);
        touched->before = NULL;
        touched->changed = false;
    }
    decoder->changed_oids.len = 0;
    return WC_OK;
}

static enum wc_status
emit_emptying(struct decoder *decoder, struct table *table, unsigned flags, struct wc_error *err)
{
    if (!table || !table->captured)
        return WC_OK;
    WC_TRY(ddl_flush(decoder, err));
    return emit_tables(decoder, CHANGE_TRUNCATE, flags, &table, 1, err);
}

enum wc_status
ddl_start_reload(struct decoder *decoder, struct table *table, bool as_changes,
                 struct wc_error *err)
{
    struct touched *touched = make_touched(decoder, table->shape.oid);
    bool due = as_changes && !touched->refilled && !decoder->config.choice->format->follows_plugin;
    touched->refilled = true;
    return due ? emit_emptying(decoder, table, CHANGE_RELOAD, err) : WC_OK;
}

/* TRUNCATE keeps a file that its own transaction made. VACUUM empties only other files. */
enum wc_status
ddl_file_emptied(struct decoder *decoder, struct table *table, struct wc_error *err)
{
    const struct touched *touched = find_touched(decoder, table->shape.oid);
    return touched && touched->has_new_file ? emit_emptying(decoder, table, 0, err) : WC_OK;
}

static uint32_t
target_of_new_table(const struct decoder *decoder, const struct row *relation)
{
    if (decoder->version->number >= 110000)
        return relation->n[CLASS_REWRITE];
    const struct row *target =
        catalog_find(decoder->config.catalog, PG_CLASS, rewritten_oid(relation->name));
    return target && target->n[ROW_NAMESPACE] == relation->n[ROW_NAMESPACE] ? target->n[ROW_OID]
                                                                            : 0;
}

static void
notice_new_table(struct decoder *decoder, const struct row *relation)
{
    struct touched *touched = make_touched(decoder, relation->n[ROW_OID]);
    touched->has_new_file = true;
    touched->rewrite_of = target_of_new_table(decoder, relation);
    if (touched->rewrite_of == 0) {
        touch(decoder, relation->n[ROW_OID], true);
        return;
    }
    struct touched *target = make_touched(decoder, touched->rewrite_of);
    target->in_rewrite = true;
    target->refilled = false;
}

static enum wc_status
notice_new_file(struct decoder *decoder, const struct row *before, const struct row *after,
                struct wc_error *err)
{
    struct touched *touched = make_touched(decoder, after->n[ROW_OID]);
    struct table *table = table_now(decoder, touched->oid);
    bool was_logged = before->n[CLASS_PERSISTENCE] == 'p';
    touched->has_new_file = true;
    if (!table || !table->captured)
        return WC_OK;
    if (after->n[CLASS_PERSISTENCE] != 'p') {
        if (was_logged)
            log_warning("%s became unlogged at " LSN_FMT ", so its changes are no longer in the "
                        "WAL; ALTER TABLE %s SET LOGGED reloads it",
                        table->shape.log_name, LSN_ARGS(decoder->transaction.lsn),
                        table->shape.log_name);
        return WC_OK;
    }
    if (touched->in_rewrite) {
        /* Of the rewrites that wrote nothing, these two may have left out rows that were there. */
        bool replaces_rows = !was_logged || after->n[CLASS_KIND] == 'm';
        return replaces_rows ? ddl_start_reload(decoder, table, true, err) : WC_OK;
    }
    bool moved = before->n[CLASS_TABLESPACE] != after->n[CLASS_TABLESPACE];
    return decoder->version->logs_truncate || moved ? WC_OK : emit_emptying(decoder, table, 0, err);
}

static enum wc_status
notice_class(struct decoder *decoder, const struct row *before, const struct row *after,
             struct wc_error *err)
{
    const struct row *relation = before ? before : after;
    uint32_t target = ddl_rewrite_target(decoder, relation);
    if (target && !after)
        make_touched(decoder, target)->in_rewrite = false;
    if (target || !relation_holds_rows(relation))
        return WC_OK;
    if (!before)
        notice_new_table(decoder, after);
    if (after && relation_is_not_heap(after) && !(before && relation_is_not_heap(before)) &&
        !ddl_rewrite_target(decoder, after))
        log_warning("from " LSN_FMT " on, table %s " NOT_HEAP_WARNING,
                    LSN_ARGS(decoder->transaction.lsn), after->name);
    if (!before)
        return WC_OK;
    /* The event that frees a name must come before the one that takes it, as in a swap. */
    if (row_changes_name(before, after))
        WC_TRY(ddl_flush(decoder, err));
    if (after && before->n[CLASS_FILENODE] != after->n[CLASS_FILENODE])
        WC_TRY(notice_new_file(decoder, before, after, err));
    touch(decoder, before->n[ROW_OID], false);
    return WC_OK;
}

struct renaming {
    struct decoder *decoder;
    const struct row *renamed; /* a schema, a type or a partitioned table */
};

static bool
is_renamed(const struct row *renamed, const struct row *row)
{
    if (!row)
        return false;
    return renamed->catalog == PG_NAMESPACE ? row->n[ROW_NAMESPACE] == renamed->n[ROW_OID]
                                            : row_same_key(row, renamed);
}

static void
touch_if_affected(void *context, const struct row *relation)
{
    const struct renaming *renaming = context;
    const struct catalog *catalog = renaming->decoder->config.catalog;
    if (!relation_holds_rows(relation))
        return;
    bool affected = is_renamed(renaming->renamed, relation);
    struct row_list columns = catalog_parts(catalog, PG_ATTRIBUTE, relation->n[ROW_OID]);
    for (size_t i = 0; i < columns.count && !affected; i++) {
        const struct row *type = catalog_find(catalog, PG_TYPE, columns.rows[i]->n[ATTRIBUTE_TYPE]);
        affected = is_renamed(renaming->renamed, type) ||
                   (type && is_renamed(renaming->renamed,
                                       catalog_find(catalog, PG_TYPE, type->n[TYPE_ELEMENT])));
    }
    if (affected)
        touch(renaming->decoder, relation->n[ROW_OID], false);
}

static bool
descends_from(const struct catalog *catalog, uint32_t oid, uint32_t ancestor)
{
    struct row_list parents = catalog_parts(catalog, PG_INHERITS, oid);
    for (size_t i = 0; i < parents.count; i++) {
        uint32_t parent = parents.rows[i]->n[ROW_PART];
        if (parent == ancestor || descends_from(catalog, parent, ancestor))
            return true;
    }
    return false;
}

static void
touch_if_descendant(void *context, const struct row *relation)
{
    const struct renaming *renaming = context;
    if (descends_from(renaming->decoder->config.catalog, relation->n[ROW_OID],
                      renaming->renamed->n[ROW_OID]))
        touch(renaming->decoder, relation->n[ROW_OID], false);
}

/* A partitioned table's name and parents decide whether its partitions are selected. */
static void
touch_partitions(struct decoder *decoder, uint32_t oid)
{
    const struct row *parent = catalog_find(decoder->config.catalog, PG_CLASS, oid);
    if (parent && parent->n[CLASS_KIND] == 'p')
        catalog_each_relation(decoder->config.catalog, touch_if_descendant,
                              &(struct renaming){decoder, parent});
}

/* A rewrite takes a new column's value for older rows from the catalog before any event had it. */
static bool
loses_untold_value(const struct decoder *decoder, const struct row *before, const struct row *after)
{
    if (!before || !after || before->n[ATTRIBUTE_MISSING] == MISSING_NULL ||
        after->n[ATTRIBUTE_MISSING] != MISSING_NULL || after->n[ATTRIBUTE_DROPPED])
        return false;
    const struct touched *touched = find_touched(decoder, before->n[ROW_OID]);
    return touched && touched->before && touched->before->shape.column_count < before->n[ROW_PART];
}

static enum wc_status
notice(struct decoder *decoder, const struct row *before, const struct row *after,
       struct wc_error *err)
{
    const struct row *row = before ? before : after;
    if (row->catalog == PG_INHERITS ||
        (row->catalog == PG_CLASS && row_changes_name(before, after)))
        touch_partitions(decoder, row->n[ROW_OID]);
    if (row->catalog == PG_CLASS)
        return notice_class(decoder, before, after, err);
    if (row->catalog == PG_ATTRIBUTE && loses_untold_value(decoder, before, after))
        WC_TRY(ddl_flush(decoder, err));
    if (row->catalog == PG_ATTRIBUTE || row->catalog == PG_INDEX || row->catalog == PG_INHERITS)
        touch(decoder, row->n[ROW_OID], false);
    if (!row_changes_name(before, after) || decoder->config.choice->format->follows_plugin)
        return WC_OK;
    if (row->catalog == PG_NAMESPACE)
        WC_TRY(ddl_flush(decoder, err));
    if (row->catalog == PG_NAMESPACE || row->catalog == PG_TYPE)
        catalog_each_relation(decoder->config.catalog, touch_if_affected,
                              &(struct renaming){decoder, before});
    return WC_OK;
}

enum wc_status
ddl_apply(struct decoder *decoder, const struct catalog_event *event, struct wc_error *err)
{
    struct row room[2];
    const struct row *before;
    const struct row *after;
    WC_TRY(catalog_event_read(event, room, &before, &after, err));
    if (!before && !after)
        return WC_OK;
    if (decoder->delivering)
        WC_TRY(notice(decoder, before, after, err));
    WC_TRY(emit_await_readers(decoder, err));
    catalog_apply(decoder->config.catalog, before, after);
    return WC_OK;
}

void
ddl_end(struct decoder *decoder)
{
    struct touched *touched = decoder->touched;
    HASH_CLEAR(hh, decoder->touched);
    for (struct touched *next; touched; touched = next) {
        next = touched->hh.next;
        table_release(touched->before);
        free(touched);
    }
    decoder->changed_oids.len = 0;
}
