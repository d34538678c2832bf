/*
 * A pass goes in rounds. Each reads the target, does what the comparison calls for, and is followed
 * by another for as long as something could be done. So an item that failed for want of a later one
 * gets its turn, and a kill leaves nothing that the next pass cannot see.
 */
#include "reconcile.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/position.h"
#include "base/text.h"
#include "builds.h"
#include "bulk.h"

/* A parent that the target has may demand more of a partition, which the copy sees to. */
static bool
is_of_new_parent(const struct pass *pass, const struct schema_item *item)
{
    const struct schema_item *parent =
        item->kind == ITEM_ATTACHMENT
            ? inventory_at(pass->sync->wanted, CLASS_RELATION, item->other)
            : NULL;
    return parent && !parent->twin;
}

static bool
is_in_scope(const struct pass *pass, const struct schema_item *item)
{
    if (pass->scope >= SYNC_ALL)
        return pass->scope == SYNC_ALL || item->kind != ITEM_CONTENTS;
    if (pass->scope == SYNC_BUILDS)
        return item_is(item, IS_BUILT) && !item_is(item, IS_FACET);
    /* Some uses of a domain keep it from being validated. */
    if ((item->kind == ITEM_CHECK || item->kind == ITEM_VALIDATION) && !item->rel)
        return pass->scope == SYNC_EARLY && !item->unproven;
    const struct schema_item *table =
        item->rel  ? inventory_at(pass->sync->wanted, CLASS_RELATION, item->rel)
        : item->of ? item->of->item
                   : NULL;
    if (!table || !(table->kind == ITEM_TABLE || item->rel || item_is(item, IS_FACET)) ||
        item->kind == ITEM_SHELL_TYPE)
        return item_is(item, IS_EARLY);
    /* The stream finds rows by the primary key, so a new table has it from the start. */
    return table->kind == ITEM_TABLE && lookup_get(pass->tables, number_text(table->id).text) &&
           (item_is(item, IS_EARLY) ||
            (!table->twin && (item->kind == ITEM_PRIMARY_KEY || is_of_new_parent(pass, item))));
}

static enum wc_status
run_round(struct pass *pass)
{
    struct schema_sync *sync = pass->sync;
    pass->done = 0;
    pass->has_dropped = pass->has_remade = pass->is_in_bulk = pass->is_void = false;
    string_list_free(&sync->troubles);
    builds_discard(&sync->builds);
    WC_TRY(sync_read_target(sync, pass->err));
    sync_match(sync, sync_is_native(pass->sync) ? pass->tables : NULL);
    WC_TRY(sync_judge(sync, pass->err));
    sync_keep_record(sync);
    if (pass->scope == SYNC_ADOPT)
        return WC_OK;
    /* Recorded first, so that no kill can leave an object that seems to be the user's. */
    EACH_ITEM (item, sync->wanted)
        if (item->is_managed && !item->twin && !item->renamed && item->make &&
            !item->claim.is_left_out && !item_is(item, IS_COSMETIC) &&
            !reconcile_was_dropped_in_loop(pass, item) &&
            (is_in_scope(pass, item) || !item_is(item, IS_FACET)))
            sync_record_intent(sync, item);
    WC_TRY(sync_save(sync, &sync->record, pass->err));
    WC_TRY(sync_make_homes(sync, pass->err));

    if (pass->scope == SYNC_ALL)
        reconcile_rename(pass);
    if (pass->done > 0)
        return pass->status;
    if (pass->scope == SYNC_BUILDS || pass->scope == SYNC_ALL)
        reconcile_drop(pass);
    pass->is_in_bulk = pass->may_bulk && bulk_is_worthwhile(sync);
    EACH_ITEM (item, sync->wanted)
        if (is_in_scope(pass, item))
            reconcile_visit(pass, item);
    reconcile_flush(pass);
    return pass->status;
}

static enum wc_status
take_role(void *context, const struct wf_datum *row, struct wc_error *err)
{
    struct pass *pass = context;
    (void)err;
    *lookup_at(&pass->roles, field_text(&row[0])) = pass;
    if (*field_text(&row[1]) == 't')
        text_replace(&pass->own_role, field_text(&row[0]));
    return WC_OK;
}

static void
report(struct pass *pass)
{
    struct schema_sync *sync = pass->sync;
    struct string_list *excused = &pass->excused;
    size_t owners = 0;
    for (size_t i = 0; i < excused->count; i++) {
        bool is_owner = has_prefix(excused->items[i], "owner ");
        owners += is_owner;
        if (is_owner)
            log_debug("left out of the target: %s", excused->items[i]);
        else
            sync_warn(sync, "left out of the target: %s", excused->items[i]);
    }
    for (size_t i = 0; i < sync->read->withheld.count && pass->scope == SYNC_ALL; i++)
        sync_warn(sync, "left out of the target: %s", sync->read->withheld.items[i]);
    if (owners > 0)
        sync_warn(sync, "what a superuser owns on the source stays with role %s on the target",
                  pass->own_role);
    for (size_t i = 0; i < sync->troubles.count && pass->scope == SYNC_ALL; i++)
        sync_warn(sync, "%s", sync->troubles.items[i]);
    if (pass->changes > 0)
        log_info("made %zu change%s to the target's schema", pass->changes,
                 pass->changes == 1 ? "" : "s");
}

static enum wc_status
run_rounds(struct pass *pass)
{
    static const char roles_sql[] = "SELECT oid::regrole, rolname = current_user FROM pg_roles"
                                    " WHERE pg_has_role(oid, 'MEMBER')";
    struct schema_sync *sync = pass->sync;
    WC_TRY(sync_resume(sync, pass->err));
    if (sync_is_native(pass->sync))
        WC_TRY(db_query(sync->target, roles_sql, NULL, take_role, pass, pass->err));
    WC_TRY(sync_load_record(sync, pass->err));
    WC_TRY(sync_note_current(sync, false, pass->err));
    do {
        WC_TRY(run_round(pass));
        pass->changes += pass->done;
    } while (pass->done > 0 || pass->is_void);

    bool is_whole = pass->scope == SYNC_ALL && sync->builds.len == 0;
    EACH_ITEM (item, sync->found)
        item->claim.is_fresh &= !is_whole;
    EACH_ITEM (item, sync->wanted) {
        const struct schema_row *row = schema_record_find(&sync->record, schema_item_of(item->key));
        item->claim.is_left_out = row && !item->twin && row->fields.source_digest &&
                                  *row->fields.note && strcmp(row->fields.note, SYNC_FRESH) != 0;
    }
    sync_keep_record(sync);
    WC_TRY(sync_save(sync, &sync->record, pass->err));
    bool is_current =
        is_whole && sync->troubles.count == 0 && sync->tables_behind == 0 && !sync->read->is_torn;
    return is_current ? sync_note_current(sync, true, pass->err) : WC_OK;
}

enum wc_status
sync_reconcile(struct schema_sync *sync, enum sync_scope scope, const struct lookup *tables,
               struct wc_error *err)
{
    struct pass pass = {sync, scope, tables, .err = err};
    /* Beside the stream, a transaction must not hold the locks of many tables. */
    pass.may_bulk = sync_is_native(sync) && !sync->is_nested && sync->lock_timeout_ms == 0;
    inventory_free(sync->translated);
    sync->translated = NULL;
    enum wc_status status = run_rounds(&pass);
    if (status == WC_OK && scope != SYNC_REHEARSAL)
        report(&pass);
    lookup_release(&pass.roles, false);
    lookup_release(&pass.attempts, false);
    lookup_release(&pass.refusals, false);
    string_list_free(&pass.excused);
    wc_buf_free(&pass.queue);
    free(pass.own_role);
    return status == WC_OK ? WC_OK : wc_context(err, "giving the target the source's schema");
}
