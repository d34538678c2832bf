/*
 * Applies a transaction's catalog events, and tells what they mean for the output: schema changes,
 * reloads, and the TRUNCATE that has no record before version 11 or below wal_level=logical.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "touched.h"

static bool
replicates(const struct decoder *decoder)
{
    /* Messages may be read by walcap kafka, which applies schema changes. */
    const struct format_choice *choice = decoder->config.choice;
    return choice->format->replicates_schema || choice->as_messages;
}

static void
warn_of_selection(const struct decoder *decoder, const struct table *table)
{
    log_warning("%s %s the selected tables at " LSN_FMT "; %s", table->shape.log_name,
                table->captured ? "joins" : "leaves", LSN_ARGS(decoder->transaction.lsn),
                table->captured ? "the rows that it has by then are not delivered"
                                : "its changes are no longer delivered");
}

static bool
has_generated_column(const struct shape *shape)
{
    for (size_t i = 0; i < shape->def.column_count; i++)
        if (shape->def.columns[i].generated)
            return true;
    return false;
}

/* A reload is the only sign of a generated column's new expression, and of SET LOGGED. */
static bool
is_news(const struct decoder *decoder, const struct touched *touched, const struct shape *after)
{
    if (!replicates(decoder))
        return !shapes_equal(&touched->before->shape, after);
    const struct row *relation = catalog_find(decoder->config.catalog, PG_CLASS, touched->oid);
    return !shapes_define_the_same(&touched->before->shape, after) ||
           (touched->reloads &&
            (has_generated_column(after) || relation->n[CLASS_PERSISTENCE] != 'p'));
}

/*
 * A target asks the source for a partition's bounds, and must know whether they have changed since.
 */
static void
mark_new_links(const struct decoder *decoder, struct table *table)
{
    struct ancestor *ancestors = (struct ancestor *)table->shape.def.ancestors;
    for (size_t i = 0; i < table->shape.def.ancestor_count; i++) {
        const struct touched *below =
            touched_find(decoder, i > 0 ? ancestors[i - 1].oid : table->shape.def.oid);
        if (below && below->link_xid != 0 && ancestors[i].link_xid == 0)
            ancestors[i].link_xid = below->link_xid;
    }
}

static enum wc_status
emit_schema(struct decoder *decoder, struct touched *touched, struct wc_error *err)
{
    struct table *before = touched->before;
    struct table *after = ddl_table_now(decoder, touched->oid);
    if (!(before && before->captured) && !(after && after->captured))
        return WC_OK;
    unsigned flags = touched->reloads && replicates(decoder) ? CHANGE_RELOAD : 0;
    if (before && after && before->captured != after->captured) {
        warn_of_selection(decoder, after);
        flags |= after->captured ? CHANGE_JOINS : CHANGE_LEAVES;
    }
    if (before && after && !is_news(decoder, touched, &after->shape))
        return WC_OK;
    WC_TRY(ddl_flush_emptied(decoder, err));
    if (after)
        mark_new_links(decoder, after);
    return emit_tables(decoder, CHANGE_SCHEMA, flags, (struct table *[]){before, after}, 2, err);
}

enum wc_status
ddl_flush(struct decoder *decoder, struct wc_error *err)
{
    for (size_t at = 0; at < decoder->changed_oids.len; at += sizeof(uint32_t)) {
        struct touched *touched =
            touched_make(decoder, wc_load_u32(decoder->changed_oids.ptr + at));
        if (touched->waits)
            continue;
        WC_TRY(emit_schema(decoder, touched, err));
        table_release(touched->before);
        touched->before = NULL;
        touched->changed = false;
    }
    decoder->changed_oids.len = 0;
    return WC_OK;
}

static uint32_t
root_of(const struct catalog *catalog, uint32_t oid)
{
    struct row_list parents = catalog_parts(catalog, PG_INHERITS, oid);
    return parents.count > 0 ? root_of(catalog, parents.rows[0]->n[ROW_PART]) : oid;
}

/*
 * ALTER TABLE changes a whole family, and then rewrites its tables one by one. The event of each
 * waits for its turn, so that it can say whether a reload follows.
 */
static void
hold_back_relatives(struct decoder *decoder, uint32_t oid)
{
    const struct catalog *catalog = decoder->config.catalog;
    for (size_t at = 0; at < decoder->changed_oids.len; at += sizeof(uint32_t)) {
        struct touched *other = touched_make(decoder, wc_load_u32(decoder->changed_oids.ptr + at));
        const struct table *now = ddl_table_now(decoder, other->oid);
        other->waits = other->oid != oid && other->before && now &&
                       strcmp(other->before->shape.quoted_name, now->shape.quoted_name) == 0 &&
                       root_of(catalog, other->oid) == root_of(catalog, oid);
        if (other->waits)
            field_put_u32(&decoder->waiting_oids, other->oid);
    }
}

static void
end_waiting(struct decoder *decoder)
{
    for (size_t at = 0; at < decoder->waiting_oids.len; at += sizeof(uint32_t)) {
        uint32_t oid = wc_load_u32(decoder->waiting_oids.ptr + at);
        touched_make(decoder, oid)->waits = false;
        field_put_u32(&decoder->changed_oids, oid);
    }
    decoder->waiting_oids.len = 0;
}

static void
release_emptied(struct decoder *decoder)
{
    struct table **tables = (void *)decoder->emptied.ptr;
    for (size_t i = 0; i < decoder->emptied.len / sizeof *tables; i++)
        table_release(tables[i]);
    decoder->emptied.len = 0;
}

enum wc_status
ddl_flush_emptied(struct decoder *decoder, struct wc_error *err)
{
    struct table **tables = (void *)decoder->emptied.ptr;
    size_t count = decoder->emptied.len / sizeof *tables;
    enum wc_status status =
        count > 0 ? emit_tables(decoder, CHANGE_TRUNCATE, 0, tables, count, err) : WC_OK;
    release_emptied(decoder);
    return status;
}

/* Tables that are emptied together stay together, since a foreign key may need that. */
static enum wc_status
note_emptying(struct decoder *decoder, struct table *table, struct wc_error *err)
{
    if (decoder->version->logs_truncate && decoder->is_logical)
        return WC_OK;
    WC_TRY(ddl_flush(decoder, err));
    struct table **tables = (void *)decoder->emptied.ptr;
    for (size_t i = 0; i < decoder->emptied.len / sizeof *tables; i++)
        if (tables[i]->shape.def.oid == table->shape.def.oid)
            WC_TRY(ddl_flush_emptied(decoder, err));
    table_hold(table);
    wc_buf_put(&decoder->emptied, &table, sizeof table);
    return WC_OK;
}

static enum wc_status
emit_reload(struct decoder *decoder, struct table *table, struct wc_error *err)
{
    WC_TRY(ddl_flush_emptied(decoder, err));
    WC_TRY(ddl_flush(decoder, err));
    return emit_tables(decoder, CHANGE_TRUNCATE, CHANGE_RELOAD, &table, 1, err);
}

enum wc_status
ddl_start_reload(struct decoder *decoder, struct table *table, bool as_changes,
                 struct wc_error *err)
{
    struct touched *touched = touched_make(decoder, table->shape.def.oid);
    bool due = as_changes && !touched->refilled && !decoder->config.choice->format->follows_plugin;
    touched->refilled = true;
    if (!due || !table->captured)
        return WC_OK;
    if (replicates(decoder)) {
        ddl_touch(decoder, touched->oid, false);
        hold_back_relatives(decoder, touched->oid);
    }
    touched->reloads = true;
    enum wc_status status = emit_reload(decoder, table, err);
    touched->reloads = false;
    return status;
}

/* TRUNCATE keeps a file that its own transaction made. VACUUM empties only other files. */
enum wc_status
ddl_file_emptied(struct decoder *decoder, struct table *table, struct wc_error *err)
{
    const struct touched *touched = touched_find(decoder, table->shape.def.oid);
    return touched && touched->has_new_file ? note_emptying(decoder, table, err) : WC_OK;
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
    struct touched *touched = touched_make(decoder, relation->n[ROW_OID]);
    touched->has_new_file = true;
    touched->rewrite_of = target_of_new_table(decoder, relation);
    if (touched->rewrite_of == 0) {
        ddl_touch(decoder, relation->n[ROW_OID], true);
        return;
    }
    struct touched *target = touched_make(decoder, touched->rewrite_of);
    target->in_rewrite = true;
    target->refilled = false;
}

/*
 * pg_repack and pg_squeeze fill a second table with the same rows, and then exchange the files of
 * the two in pg_class. TRUNCATE, in contrast, gives a table a file that no other has had.
 */
static bool
exchanges_file(struct decoder *decoder, const struct row *before, const struct row *after)
{
    struct wf_file file = {after->n[CLASS_TABLESPACE], decoder->database, after->n[CLASS_FILENODE]};
    const struct row *other = catalog_find_file(decoder->config.catalog, file);
    if (!other || other->n[CLASS_TABLESPACE] != file.tablespace)
        return touched_make(decoder, after->n[ROW_OID])->gets_file == file.number;
    touched_make(decoder, other->n[ROW_OID])->gets_file = before->n[CLASS_FILENODE];
    return true;
}

static enum wc_status
notice_new_file(struct decoder *decoder, const struct row *before, const struct row *after,
                struct wc_error *err)
{
    struct touched *touched = touched_make(decoder, after->n[ROW_OID]);
    struct table *table = ddl_table_now(decoder, touched->oid);
    bool was_logged = before->n[CLASS_PERSISTENCE] == 'p';
    bool exchanges = exchanges_file(decoder, before, after);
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
    if (moved || exchanges)
        return WC_OK;
    return note_emptying(decoder, table, err);
}

static enum wc_status
notice_class(struct decoder *decoder, const struct row *before, const struct row *after,
             struct wc_error *err)
{
    const struct row *relation = before ? before : after;
    uint32_t target = ddl_rewrite_target(decoder, relation);
    if (target && !after) {
        touched_make(decoder, target)->in_rewrite = false;
        end_waiting(decoder);
    }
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
    ddl_touch(decoder, before->n[ROW_OID], false);
    return WC_OK;
}

/*
 * A rewrite removes from the catalog the value that a new column has in older rows, perhaps before
 * any event has carried it.
 */
static bool
loses_untold_value(const struct decoder *decoder, const struct row *before, const struct row *after)
{
    if (!before || !after || before->n[ATTRIBUTE_MISSING] == MISSING_NULL ||
        after->n[ATTRIBUTE_MISSING] != MISSING_NULL || after->n[ATTRIBUTE_DROPPED])
        return false;
    const struct touched *touched = touched_find(decoder, before->n[ROW_OID]);
    return touched && touched->before &&
           touched->before->shape.def.column_count < before->n[ROW_PART];
}

/* Whether a target could misread this step, if it saw only the table's first and last shape. */
static bool
needs_own_event(const struct decoder *decoder, const struct row *before, const struct row *after)
{
    const struct touched *touched = after ? touched_find(decoder, after->n[ROW_OID]) : NULL;
    if (!touched || !touched->changed)
        return false;
    /* A new partition takes its columns from the replica's parent, which is not yet altered. */
    if (!touched->before)
        return before && root_of(decoder->config.catalog, touched->oid) != touched->oid &&
               (row_changes_name(before, after) ||
                before->n[ATTRIBUTE_TYPE] != after->n[ATTRIBUTE_TYPE]);
    const struct shape *shape = &touched->before->shape;
    for (size_t i = 0; i < shape->def.column_count && (!before || row_changes_name(before, after));
         i++)
        if (shape->def.columns[i].name && strcmp(shape->def.columns[i].name, after->name) == 0)
            return shape->def.columns[i].number != after->n[ROW_PART];
    return false;
}

/* Whether it changes a type that tables may have, or a name that they refer to. */
static bool
reaches_tables(const struct decoder *decoder, const struct row *before, const struct row *after)
{
    if (!after || (before && !row_changes_name(before, after)))
        return false;
    if (after->catalog != PG_ATTRIBUTE)
        return after->catalog == PG_ENUM ||
               (before && (after->catalog == PG_TYPE || after->catalog == PG_NAMESPACE));
    const struct row *relation = catalog_find(decoder->config.catalog, PG_CLASS, after->n[ROW_OID]);
    const struct touched *touched = touched_find(decoder, after->n[ROW_OID]);
    bool is_being_made = touched && (touched->rewrite_of || (touched->changed && !touched->before));
    return relation && relation->n[CLASS_PERSISTENCE] != 't' && !is_being_made;
}

static enum wc_status
notice_for_replica(struct decoder *decoder, const struct row *before, const struct row *after,
                   struct wc_error *err)
{
    if (!after)
        return WC_OK;
    bool is_column = after->catalog == PG_ATTRIBUTE;
    bool is_type = after->catalog == PG_TYPE;
    const struct row *relation = is_column || is_type
                                     ? catalog_find(decoder->config.catalog, PG_CLASS,
                                                    after->n[is_type ? TYPE_RELATION : ROW_OID])
                                     : NULL;
    bool of_type = after->catalog == PG_ENUM || (relation && relation->n[CLASS_KIND] == 'c') ||
                   (is_type && strchr("edr", (char)after->n[TYPE_KIND]));
    bool makes_type = of_type && !before && is_type;
    /* The event that frees a name must come before the one that takes it. */
    if (makes_type || (of_type && row_changes_name(before, after)) ||
        (is_column && needs_own_event(decoder, before, after)))
        WC_TRY(ddl_flush(decoder, err));
    if (reaches_tables(decoder, before, after))
        ddl_touch_built_on(decoder, after);
    return WC_OK;
}

/* A shape has no bounds, so only an event between DETACH and ATTACH shows that they may differ. */
static enum wc_status
notice_link(struct decoder *decoder, uint32_t oid, bool is_new, struct wc_error *err)
{
    struct touched *touched = touched_make(decoder, oid);
    bool again = is_new && touched->lost_parent;
    touched->lost_parent = !is_new;
    return again ? ddl_flush(decoder, err) : WC_OK;
}

static enum wc_status
notice(struct decoder *decoder, const struct row *before, const struct row *after,
       struct wc_error *err)
{
    const struct row *row = before ? before : after;
    bool renames = row_changes_name(before, after);
    /* A replica renames a partitioned table with its partitions' events. */
    if (row->catalog == PG_CLASS && renames && row->n[CLASS_KIND] == 'p' && replicates(decoder))
        WC_TRY(ddl_flush(decoder, err));
    if (row->catalog == PG_CLASS)
        WC_TRY(notice_class(decoder, before, after, err));
    if (row->catalog == PG_INHERITS && !(before && after) &&
        decoder->config.choice->format->replicates_schema)
        WC_TRY(notice_link(decoder, row->n[ROW_OID], !before, err));
    if (row->catalog == PG_INHERITS || (row->catalog == PG_CLASS && renames))
        ddl_touch_descendants(decoder, row->n[ROW_OID]);
    if (row->catalog == PG_CLASS)
        return WC_OK;
    if ((row->catalog == PG_ATTRIBUTE && loses_untold_value(decoder, before, after)) ||
        (row->catalog == PG_NAMESPACE && renames))
        WC_TRY(ddl_flush(decoder, err));
    if (replicates(decoder))
        WC_TRY(notice_for_replica(decoder, before, after, err));
    if (row->catalog == PG_ATTRIBUTE || row->catalog == PG_INDEX || row->catalog == PG_INHERITS)
        ddl_touch(decoder, row->n[ROW_OID], false);
    if (renames && (row->catalog == PG_NAMESPACE || row->catalog == PG_TYPE) &&
        !decoder->config.choice->format->follows_plugin)
        ddl_touch_naming(decoder, before);
    return WC_OK;
}

static enum wc_status
fail_for_unknown_row(const struct decoder *decoder, struct wc_error *err)
{
    int64_t node = decoder->config.settings->node;
    err->status = WC_FAILED;
    wc_remedy(err, "give an archive that has it as --wal-dir or by --restore-command");
    if (node < 0)
        return WC_FAILED;
    return wc_remedy(err, "or start again from the present with: walcap reset --node %" PRId64,
                     node);
}

enum wc_status
ddl_apply(struct decoder *decoder, const struct catalog_event *event, struct wc_error *err)
{
    struct row room[2];
    const struct row *before;
    const struct row *after;
    enum wc_status status = catalog_event_read(event, room, &before, &after, err);
    if (status != WC_OK)
        return status == WC_MISSING ? fail_for_unknown_row(decoder, err) : status;
    if (!before && !after)
        return WC_OK;
    if (decoder->delivering)
        WC_TRY(notice(decoder, before, after, err));
    if (decoder->delivering && !before && after->catalog == PG_INHERITS)
        touched_make(decoder, after->n[ROW_OID])->link_xid = event->xid;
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
    release_emptied(decoder);
    decoder->changed_oids.len = decoder->waiting_oids.len = 0;
}
