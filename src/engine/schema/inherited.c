/*
 * A table's copies of its parents' checks and foreign keys are in no inventory. They become its own
 * when it leaves those parents, and would then seem to be the user's.
 */
#include "sql/ddl/internal.h"
#include "sync.h"

/* The place of each copy on the table or its children by INHERITS, and that of its original. */
static const char COPIES_SQL[] =
    "WITH RECURSIVE named(id) AS (SELECT c.oid FROM pg_class c JOIN pg_namespace n"
    "  ON n.oid = relnamespace WHERE nspname = $1::name AND relname = $2::name),"
    " heirs(id) AS (TABLE named UNION SELECT inhrelid FROM named JOIN pg_class c ON c.oid = id"
    "  JOIN pg_inherits ON inhparent = id WHERE relkind = 'r'),"
    " up(rel, label, kind, above, name, parent) AS (SELECT conrelid, conname, contype, conrelid,"
    "   conname, (to_jsonb(k) ->> 'conparentid')::oid FROM heirs JOIN pg_constraint k"
    "   ON conrelid = id WHERE contype IN ('c', 'f') AND NOT conislocal"
    "  UNION SELECT rel, label, kind, conrelid, conname, (to_jsonb(k) ->> 'conparentid')::oid"
    "   FROM up JOIN pg_inherits ON inhrelid = above JOIN pg_constraint k ON conrelid = inhparent"
    "   AND CASE kind WHEN 'f' THEN k.oid = parent ELSE conname = name END)"
    " SELECT format('%s %s 0 %s', word, rel, label), format('%s %s 0 %s', word, above, name)"
    " FROM up, LATERAL (SELECT CASE kind WHEN 'f' THEN 'foreign key' ELSE 'check' END) AS w(word)"
    " WHERE above <> rel";

static enum wc_status
take_copy(void *places, const struct wf_datum *row, struct wc_error *err)
{
    (void)err;
    string_list_add(places, field_text(&row[0]));
    string_list_add(places, field_text(&row[1]));
    return WC_OK;
}

/* places has each copy's and its original's, in turn. */
static enum wc_status
claim_copies(struct schema_sync *sync, const struct string_list *places, struct wc_error *err)
{
    struct lookup ours = {0};
    for (struct schema_row *row = sync->record.rows; row; row = row->hh.next)
        *lookup_at(&ours, row->fields.place) = row;
    for (size_t i = 0; i < places->count; i += 2) {
        const char *copy = places->items[i];
        if (lookup_get(&ours, places->items[i + 1]))
            schema_record_put(&sync->record, schema_item_of(copy),
                              (struct schema_fields){copy, copy, .note = SYNC_FRESH});
    }
    lookup_release(&ours, false);
    return sync_save(sync, &sync->record, err);
}

/* is_loaded says that of the record. */
static enum wc_status
claim(struct schema_sync *sync, struct place table, bool is_loaded, struct wc_error *err)
{
    struct string_list places = {0};
    enum wc_status status = db_query(sync->target, COPIES_SQL, PG_PARAMS(table.schema, table.name),
                                     take_copy, &places, err);
    if (status == WC_OK && places.count > 0 && !is_loaded)
        status = sync_load_record(sync, err);
    if (status == WC_OK && places.count > 0)
        status = claim_copies(sync, &places, err);
    string_list_free(&places);
    return status;
}

enum wc_status
sync_claim_before_drop(struct schema_sync *sync, const struct schema_item *item,
                       struct wc_error *err)
{
    if (item->kind != ITEM_PARENT && item->kind != ITEM_ATTACHMENT)
        return WC_OK;
    const struct schema_item *table = item->of->item;
    return claim(sync, (struct place){table->space, table->label}, true, err);
}

enum wc_status
sync_claim_before_change(struct schema_sync *sync, const struct table_def *before,
                         const struct table_def *after, struct wc_error *err)
{
    struct db *db = sync->target;
    /* Any change of a table may be the time at which the target learns of a NO INHERIT. */
    if (!before || (after && after->ancestor_count > 0 && has_same_ancestors(before, after)))
        return WC_OK;
    WC_TRY(claim(sync, db_place_for(db, before->schema, before->name), false, err));
    /* It may be one of its parents that is detached. */
    for (size_t i = 0; after && i + 1 < before->ancestor_count; i++)
        WC_TRY(claim(sync, db_place_for(db, before->ancestors[i].schema, before->ancestors[i].name),
                     false, err));
    return WC_OK;
}
