/* Makes or replaces the items that the target lacks, each after those that it needs. */
#include <stdlib.h>

#include "base/text.h"
#include "builds.h"
#include "bulk.h"
#include "reconcile.h"

enum { LARGE_TABLE_BYTES = 1 << 20 };

static bool
is_pending(const struct schema_item *item)
{
    return !item->twin || item->twin->is_gone;
}

static bool
is_large(struct pass *pass, const struct schema_item *item)
{
    static const char sql[] =
        "WITH RECURSIVE down(id) AS (SELECT $1::regclass::oid UNION SELECT inhrelid FROM down"
        " JOIN pg_inherits ON inhparent = id) SELECT sum(pg_relation_size(id)) FROM down";
    const struct schema_item *table = inventory_at(pass->sync->wanted, CLASS_RELATION, item->rel);
    struct db *db = pass->sync->target;
    struct wc_error why;
    char *size = NULL;
    if (table && db_query_value(db, sql, PG_PARAMS(table->name), &size, &why) != WC_OK)
        reconcile_note_outcome(pass, "", item, why.status, &why);
    bool large = size && strtoll(size, NULL, 10) >= LARGE_TABLE_BYTES;
    free(size);
    return large;
}

static bool
takes_long(struct pass *pass, const struct schema_item *item)
{
    if (!item_is(item, IS_BUILT) || pass->scope == SYNC_EARLY || pass->scope == SYNC_REHEARSAL)
        return false;
    if (!sync_is_native(pass->sync))
        return !db_dialect(pass->sync->target)->one_writer && is_pending(item);
    if (item->kind == ITEM_CONTENTS)
        return true;
    return (item->build || item->kind == ITEM_VALIDATION) && is_large(pass, item);
}

static void
defer(struct pass *pass, struct schema_item *item)
{
    const struct wc_error *failure = lookup_get(&pass->sync->failed_builds, item->key);
    if (failure) {
        reconcile_note_failure(pass, item, failure);
        return;
    }
    item->is_deferred = true;
    builds_add(&pass->sync->builds,
               &(struct build){.key = (char *)item->key,
                               .sql = (char *)(item->build ? item->build : item->make),
                               .origin = item->build ? NULL : (char *)item->place,
                               .digest = item_digest(item, true),
                               .is_index = item->build != NULL,
                               .is_refresh = item->kind == ITEM_CONTENTS});
}

static bool
may_own(struct pass *pass, struct schema_item *item)
{
    if (item->kind != ITEM_OWNER || lookup_get(&pass->roles, item->definition))
        return true;
    struct wc_error why;
    wc_fail(&why, WC_FAILED,
            item->optional ? "only a superuser could give it to %1$s"
                           : "role %1$s must exist there, and %2$s be its member; walcap preflight "
                             "prints the statements",
            item->definition, pass->own_role);
    reconcile_note_failure(pass, item, &why);
    return false;
}

/*
 * Only a superuser can give an object to a role that may not create in its schema. In a
 * --target-schema, which has no grants from the source, the role keeps that right.
 */
static bool
give_with_right_to_create(struct pass *pass, const struct schema_item *owner)
{
    const char *space = owner->of->item->space;
    struct wc_buf schema = {0};
    struct wc_error why;
    if (!space)
        return false;
    bool keeps = sync_is_home(pass->sync, space);
    dialect_put_name(db_dialect(pass->sync->target), space, &schema);
    char *grant = wc_format("GRANT CREATE%s ON SCHEMA %s TO %s", keeps ? ", USAGE" : "",
                            wc_buf_text(&schema), owner->definition);
    char *revoke =
        wc_format("REVOKE CREATE ON SCHEMA %s FROM %s", wc_buf_text(&schema), owner->definition);
    bool is_given = PERFORM(pass, "make", owner, &why, grant, owner->make, keeps ? NULL : revoke);
    free(grant);
    free(revoke);
    wc_buf_free(&schema);
    return is_given;
}

/* Makes the item, in place of old unless that is NULL. Returns whether the target then has it. */
static bool
make(struct pass *pass, struct schema_item *item, struct schema_item *old)
{
    struct schema_sync *sync = pass->sync;
    const struct schema_item *built =
        item->passing ? inventory_find(sync->found, ITEM_PASSING_INDEX, item->passing) : NULL;
    /* A build that was cut short leaves an invalid index. */
    bool is_built = built && !built->is_gone && built->stamp && *built->stamp == 't';
    struct wc_error why;
    if (!may_own(pass, item))
        return false;
    if (!is_built && takes_long(pass, item)) {
        defer(pass, item);
        return false;
    }
    if (pass->is_in_bulk && !is_built && bulk_takes(item) &&
        !lookup_get_name(&pass->attempts, "make", item->key)) {
        wc_buf_put(&pass->queue, &item, sizeof item);
        return true;
    }
    if (old && item->change && PERFORM(pass, "make", item, &why, item->change)) {
        sync_record_made(sync, item, false);
        return true;
    }
    const char *hindrance = old ? sync_find_hindrance(sync, old) : NULL;
    if (hindrance && !item->change)
        wc_fail(&why, WC_FAILED, "it has changed, and the target's %s depends on the old one",
                hindrance);
    if (!hindrance &&
        PERFORM(pass, "make", item, &why, old ? old->unmake : NULL, old ? old->unmake_next : NULL,
                is_built ? item->finish : item->make, item->make_next)) {
        if (old)
            sync_mark_gone(sync, old);
        sync_record_made(sync, item, true);
        return true;
    }
    if (item->kind == ITEM_OWNER && why.cause == WC_CAUSE_DENIED &&
        give_with_right_to_create(pass, item)) {
        sync_record_made(sync, item, true);
        return true;
    }
    /* ALTER TABLE cannot do these where views or a partition key use the column. */
    bool may_remake = (item->kind == ITEM_COLUMN_COLLATION || item->kind == ITEM_PARENT) &&
                      why.status != WC_RETRY && !pass->is_void;
    if (may_remake && !reconcile_is_refused(pass, "alter", item->of->item))
        reconcile_refuse(pass, "alter", item->of->item);
    reconcile_note_failure(pass, item, &why);
    return false;
}

/* What the user has made or changed on the target stays, unless the source changes it too. */
static bool
may_replace(const struct pass *pass, const struct schema_item *item)
{
    const struct schema_item *twin = item->twin;
    const struct claim_on_item *claim = &twin->claim;
    if (pass->scope == SYNC_EARLY)
        return false;
    /* The record may still speak of an older object of that name. */
    if (item_is(item, IS_FACET) && twin->of && twin->of->item->claim.is_fresh)
        return true;
    if (claim->is_ours)
        return claim->source_digest != item_digest(item, true) ||
               (item_is(item, IS_MIRRORED) && !pass->sync->is_in_loop);
    if (item->kind == ITEM_OWNER)
        return strcmp(twin->definition, pass->own_role) == 0 || item->id < 16384;
    return item->kind == ITEM_NOT_NULL_NAME && twin->of->item->claim.is_ours;
}

static bool
needs_remaking(const struct pass *pass, const struct schema_item *table)
{
    const struct schema_item *twin = table->twin;
    for (const struct schema_item *facet = table->of->facets; facet; facet = facet->next_facet)
        if (facet->kind == ITEM_GENERATION && facet->verdict != FOUND_SAME)
            return true;
    /* Virtual columns at the end are simply added. */
    bool only_grows = has_prefix(table->definition, twin->definition) && table->signature &&
                      twin->signature && strcmp(table->signature, twin->signature) == 0;
    return reconcile_is_refused(pass, "alter", table) ||
           (table->verdict == FOUND_DIFFERENT && !only_grows) ||
           (!item_holds_rows(table) && table->signature && twin->signature &&
            strcmp(table->signature, twin->signature) != 0);
}

static void
remake_if_due(struct pass *pass, struct schema_item *table)
{
    struct wc_error why;
    if (pass->scope != SYNC_ALL || !sync_is_native(pass->sync) || !table->twin->claim.is_ours ||
        pass->has_dropped || *table->detail != *table->twin->detail ||
        !needs_remaking(pass, table) || lookup_get_name(&pass->attempts, "remake", table->key))
        return;
    reconcile_flush(pass);
    if (pass->is_void)
        return;
    const struct wc_error *failure = lookup_get(&pass->sync->failed_builds, table->key);
    enum wc_status status =
        failure ? (why = *failure).status : sync_remake(pass->sync, table, &why);
    if (reconcile_note_outcome(pass, "remake", table, status, &why)) {
        sync_record_made(pass->sync, table, false);
        pass->has_remade = true;
    } else if (status != WC_MISSING) {
        if (!failure)
            *(struct wc_error *)(*lookup_at(&pass->sync->failed_builds, table->key) =
                                     wc_alloc(sizeof why)) = why;
        reconcile_note_failure(pass, table, &why);
    }
}

/* An object of the user's with the same definition does as well, whatever its name. */
static bool
has_stand_in(const struct schema_item *item)
{
    return item->renamed && !item->renamed->claim.is_ours && !item->renamed->is_gone;
}

bool
reconcile_was_dropped_in_loop(const struct pass *pass, const struct schema_item *item)
{
    return pass->sync->is_in_loop && !item->twin && item->claim.is_ours &&
           item->claim.source_digest == item_digest(item, true);
}

/* Returns whether the target has the item afterwards, in whatever form. */
static bool
bring(struct pass *pass, struct schema_item *item)
{
    if (!is_pending(item)) {
        if (item->kind == ITEM_TABLE)
            remake_if_due(pass, item);
        else if (item->verdict == FOUND_DIFFERENT && item->make && may_replace(pass, item))
            return make(pass, item, item->twin) || !item->is_deferred;
        return !item->twin->is_gone;
    }
    /* Its statement would name an object that the target has under another name. */
    if (item_is(item, IS_FACET) && item->of && has_stand_in(item->of->item))
        return true;
    bool is_settled = !sync_is_native(pass->sync) && item->claim.is_left_out &&
                      item->claim.source_digest == item_digest(item, true);
    if (item->left_out)
        reconcile_excuse(pass, item, item->left_out);
    if (has_stand_in(item) || !item->make || is_settled ||
        reconcile_was_dropped_in_loop(pass, item) || (item_holds_rows(item) && item->twin))
        return has_stand_in(item);
    return make(pass, item, NULL);
}

/* A materialized view is refreshed after those that it reads, also by way of plain views. */
static bool
visit_contents_below(struct pass *pass, const struct object *view, int depth)
{
    enum { DEEPEST = 64 };
    bool are_there = true;
    EACH_OBJECT (needed, view->needs) {
        for (struct schema_item *facet = needed->facets; facet; facet = facet->next_facet)
            if (facet->kind == ITEM_CONTENTS)
                are_there &= reconcile_visit(pass, facet);
        if (needed->item && needed->item->kind == ITEM_VIEW && depth < DEEPEST)
            are_there &= visit_contents_below(pass, needed, depth + 1);
    }
    return are_there;
}

/* A foreign key to a partitioned table needs every partition's index to hang from the parent's. */
static bool
waits_for_builds(const struct pass *pass, const struct schema_item *item)
{
    return pass->sync->builds.len > 0 &&
           (item->kind == ITEM_PARENT_VIEW ||
            (item->kind == ITEM_FOREIGN_KEY &&
             builds_have_index(&pass->sync->builds, !sync_is_native(pass->sync))));
}

static bool
visit_needs(struct pass *pass, const struct schema_item *item)
{
    bool are_there = !waits_for_builds(pass, item);
    if (item->of && item_is(item, IS_FACET)) {
        /* A shell comes before its type. */
        if (item->kind != ITEM_SHELL_TYPE)
            are_there = reconcile_visit(pass, item->of->item);
        if (item->other)
            are_there &= reconcile_visit(
                pass, inventory_at(pass->sync->wanted, CLASS_RELATION, item->other));
        if (item->kind == ITEM_CONTENTS)
            are_there &= visit_contents_below(pass, item->of, 0);
    } else if (item->of) {
        EACH_OBJECT (needed, item->of->needs)
            are_there &= reconcile_visit(pass, needed->item);
    }
    return are_there;
}

bool
reconcile_visit(struct pass *pass, struct schema_item *item)
{
    if (!item || !item->is_managed)
        return true;
    if (item->is_visited)
        return item->is_there;
    /* In a cycle, one must be tried first. */
    item->is_visited = item->is_there = true;
    bool is_ready = visit_needs(pass, item);
    bool is_stale = pass->is_void || (pass->has_remade && item->kind > ITEM_TABLE);
    item->is_there =
        is_ready && !is_stale && pass->status == WC_OK ? bring(pass, item) : !is_pending(item);
    return item->is_there;
}
