/* Pairs the source's items with the target's, and keeps the record of which came from the source.
 */
#include <stdlib.h>

#include "base/position.h"
#include "base/text.h"
#include "sync.h"

#define MADE "made"
#define LEFT_OUT "left out: "

static struct claim_on_item
claim_of(const struct schema_sync *sync, const struct schema_row *row)
{
    const struct schema_fields *fields = &row->fields;
    bool is_left_out = has_prefix(fields->note, LEFT_OUT);
    return (struct claim_on_item){!is_left_out,
                                  *fields->note && !is_left_out,
                                  strcmp(fields->note, SYNC_FRESH) == 0,
                                  is_left_out,
                                  inventory_text(sync->found, "%s", fields->origin),
                                  fields->source_digest,
                                  fields->target_digest};
}

static void
claim(const struct schema_sync *sync, struct schema_row *row, struct schema_item *item)
{
    if (!row || row->is_seen || row->is_removed || !item || item->claim.is_ours)
        return;
    item->claim = claim_of(sync, row);
    row->is_seen = item->claim.is_ours;
}

static struct schema_row *
row_named(const struct schema_sync *sync, const struct schema_item *item)
{
    return schema_record_find(&sync->record, schema_item_of(item->key));
}

/* A row finds its item by where it is, or else by its name, or else by its twin's origin. */
static void
read_claims(struct schema_sync *sync)
{
    struct lookup places = {0}, origins = {0};
    EACH_ITEM (item, sync->found)
        *lookup_at(&places, item->place) = item;
    for (struct schema_row *row = sync->record.rows; row; row = row->hh.next) {
        row->is_seen = false;
        claim(sync, row, lookup_get(&places, row->fields.place));
        if (!row->is_seen)
            *lookup_at(&origins, row->fields.origin) = row;
    }
    EACH_ITEM (item, sync->found)
        claim(sync, row_named(sync, item), item);
    EACH_ITEM (item, sync->wanted) {
        struct schema_row *row = row_named(sync, item);
        if (item->twin)
            claim(sync, lookup_get(&origins, item->place), item->twin);
        else if (row && !row->is_seen)
            item->claim = claim_of(sync, row);
    }
    lookup_release(&places, false);
    lookup_release(&origins, false);
}

/* The relation that an item is, or is a part or a facet of. */
static const struct schema_item *
relation_of(const struct inventory *inventory, const struct schema_item *item)
{
    if (item->rel)
        return inventory_at(inventory, CLASS_RELATION, item->rel);
    if (item->of && item->of->item != item)
        return relation_of(inventory, item->of->item);
    return item_is(item, IS_RELATION) ? item : NULL;
}

static void
claim_inherited(struct schema_sync *sync)
{
    EACH_ITEM (item, sync->found) {
        const struct schema_item *holder = item->rel  ? relation_of(sync->found, item)
                                           : item->of ? item->of->item
                                                      : NULL;
        item->claim.is_ours |= item->kind == ITEM_PASSING_INDEX ||
                               (item_is(item, IS_INHERITED) && holder && holder->claim.is_fresh);
    }
}

/* A table's frame has a line for each column. */
static bool
has_columns_of(const struct schema_item *target, const struct schema_item *source)
{
    for (const char *line = source->frame, *end; line && (end = strchr(line + 1, '\n')); line = end)
        if (!target->frame ||
            !memmem(target->frame, strlen(target->frame), line, (size_t)(end - line) + 1))
            return false;
    return true;
}

/* Its partitions must have the columns that the user gave it. */
static bool
has_other_parent(const struct schema_sync *sync, const struct schema_item *table)
{
    for (const struct schema_item *facet = table->of->facets; facet; facet = facet->next_facet) {
        const struct schema_item *parent =
            facet->kind == ITEM_ATTACHMENT
                ? inventory_at(sync->wanted, CLASS_RELATION, facet->other)
                : NULL;
        if (parent && !parent->twin)
            return has_other_parent(sync, parent);
        if (parent && parent->signature && parent->twin->signature)
            return strcmp(parent->signature, parent->twin->signature) != 0;
    }
    return false;
}

/* Only the stream and the copy make and alter tables with rows. What they have not is left alone.
 */
static bool
is_out_of_reach(struct schema_sync *sync, const struct schema_item *item,
                const struct lookup *to_make)
{
    if (item->kind == ITEM_MATERIALIZED_VIEW)
        return inventory_find(sync->found, ITEM_TABLE, item->name);
    if (!item_holds_rows(item))
        return false;
    if (!item->twin)
        return !to_make || !lookup_get(to_make, number_text(item->id).text) ||
               has_other_parent(sync, item);
    bool is_behind = !has_columns_of(item->twin, item);
    sync->tables_behind += is_behind;
    return is_behind;
}

static void
find_the_managed(struct schema_sync *sync, const struct lookup *to_make)
{
    unsigned beyond = inventory_new_mark(sync->wanted);
    struct wc_buf dependents = {0};
    sync->tables_behind = 0;
    EACH_ITEM (item, sync->wanted)
        if (item->is_selected && is_out_of_reach(sync, item, to_make))
            object_gather_dependents(item->of, beyond, &dependents);
    wc_buf_free(&dependents);
    EACH_ITEM (item, sync->wanted) {
        const struct schema_item *other = inventory_at(sync->wanted, CLASS_RELATION, item->other);
        const struct schema_item *table = relation_of(sync->wanted, item);
        item->is_managed = item->is_selected && !(item->of && item->of->mark == beyond) &&
                           !(other && item_is(item, IS_FACET) && other->of->mark == beyond);
        /* A table that the user has partitioned cannot take all that a plain one has. */
        if (table && table->kind == ITEM_TABLE && table->twin)
            item->optional |= *table->detail != *table->twin->detail;
    }
    EACH_ITEM (item, sync->found) {
        const struct schema_item *table = relation_of(sync->found, item);
        item->is_managed =
            !table || (table->twin ? table->twin->is_managed : !item_holds_rows(table));
    }
}

/* An object of ours has been renamed if it has the same origin, or has no name in its definition.
 */
static void
find_renames(struct schema_sync *sync)
{
    struct lookup single = {0};
    EACH_ITEM (item, sync->found) {
        if (item->twin || !item->is_managed || item_holds_rows(item) || item_is(item, IS_FACET))
            continue;
        if (item_is(item, IS_NAMELESS))
            *lookup_at_name(&single, kind_name(item->kind), item->definition) = item;
        else if (item->claim.is_ours && item->claim.origin)
            *lookup_at(&single, item->claim.origin) = item;
    }
    EACH_ITEM (item, sync->wanted) {
        if (item->twin || !item->is_managed || !single.entries)
            continue;
        struct schema_item *old =
            item_is(item, IS_NAMELESS)
                ? lookup_get_name(&single, kind_name(item->kind), item->definition)
                : lookup_get(&single, item->place);
        if (old && !old->renamed && old->kind == item->kind) {
            old->renamed = item;
            item->renamed = old;
        }
    }
    lookup_release(&single, false);
}

void
sync_match(struct schema_sync *sync, const struct lookup *tables_to_make)
{
    EACH_ITEM (item, sync->wanted) {
        struct schema_item *twin = inventory_find(sync->found, item->kind, item->name);
        bool is_keyed = inventory_find(sync->wanted, item->kind, item->name) == item;
        item->twin = is_keyed && item->kind != ITEM_PASSING_INDEX ? twin : NULL;
        if (item->twin)
            twin->twin = item;
        item->renamed = NULL;
        item->claim = (struct claim_on_item){0};
        item->is_visited = item->is_there = item->is_deferred = false;
    }
    read_claims(sync);
    claim_inherited(sync);
    find_the_managed(sync, tables_to_make);
    find_renames(sync);
}

static enum wc_status
take_plan_line(void *plan, const struct wf_datum *row, struct wc_error *err)
{
    (void)err;
    if (!has_prefix(field_text(row), "Query Identifier"))
        wc_buf_puts(plan, field_text(row));
    return WC_OK;
}

/*
 * One expression has many spellings: versions print it differently, and some texts change when they
 * are read back. The target's planner reduces them to one.
 */
static enum wc_status
have_same_plan(struct schema_sync *sync, const char *const probes[2], bool *same,
               struct wc_error *err)
{
    struct db *db = sync->target;
    struct wc_buf plans[2] = {0};
    enum wc_status status = sync->is_nested ? sync_begin(sync, err) : WC_OK;
    for (size_t i = 0; i < 2 && status == WC_OK; i++) {
        char *sql = wc_format("EXPLAIN (VERBOSE, COSTS OFF) %s", probes[i]);
        status = db_query(db, sql, PG_PARAMS(NULL), take_plan_line, &plans[i], err);
        free(sql);
    }
    if (sync->is_nested)
        status = sync_end(sync, status, err);
    *same = status == WC_OK && wc_bytes_equal(wc_buf_bytes(&plans[0]), wc_buf_bytes(&plans[1]));
    wc_buf_free(&plans[0]);
    wc_buf_free(&plans[1]);
    return db_is_lost(db) ? status : WC_OK;
}

static enum wc_status
is_same(struct schema_sync *sync, const struct schema_item *item, bool *same, struct wc_error *err)
{
    const struct schema_item *twin = item->twin;
    const struct claim_on_item *claim = &twin->claim;
    bool has_news = claim->is_ours && claim->source_digest != item_digest(item, true);
    bool is_as_left = claim->target_digest == 0 || claim->target_digest == item_digest(twin, false);
    bool is_equal = strcmp(item->definition, twin->definition) == 0;
    if (item_is(item, IS_UNCOMPARED))
        *same = !has_news || (is_equal && item->kind != ITEM_PARENT_VIEW);
    else
        *same =
            (is_equal && !(item->stamp && has_news)) || (claim->is_ours && !has_news && is_as_left);
    /* The default with which the stream has filled a new column is only the source's value. */
    bool is_fill = item->kind == ITEM_DEFAULT && claim->is_fresh && has_news;
    if (*same || is_fill || !item->probe || !twin->probe ||
        strcmp(item->frame ? item->frame : "", twin->frame ? twin->frame : "") != 0)
        return WC_OK;
    return have_same_plan(sync, (const char *[]){item->probe, twin->probe}, same, err);
}

enum wc_status
sync_judge(struct schema_sync *sync, struct wc_error *err)
{
    EACH_ITEM (item, sync->wanted) {
        bool same = false;
        if (item->is_managed && item->twin)
            WC_TRY(is_same(sync, item, &same, err));
        item->verdict = !item->twin ? FOUND_NONE : same ? FOUND_SAME : FOUND_DIFFERENT;
    }
    return WC_OK;
}

static void
put(struct schema_sync *sync, const char *key, struct schema_fields fields)
{
    fields.name = key;
    schema_record_put(&sync->record, schema_item_of(key), fields)->is_seen = true;
}

void
sync_keep_record(struct schema_sync *sync)
{
    for (struct schema_row *row = sync->record.rows; row; row = row->hh.next)
        row->is_seen = false;
    EACH_ITEM (item, sync->found) {
        struct claim_on_item *claim = &item->claim;
        const struct schema_item *twin = item->twin;
        if (twin && twin->is_managed && twin->verdict == FOUND_SAME)
            *claim = (struct claim_on_item){
                true,        claim->is_made,          claim->is_fresh,         false,
                twin->place, item_digest(twin, true), item_digest(item, false)};
        if (claim->is_ours && item->kind != ITEM_PASSING_INDEX && item->kind != ITEM_NOT_NULL_NAME)
            put(sync, item->key,
                (struct schema_fields){NULL, item->place, claim->origin,
                                       claim->is_fresh  ? SYNC_FRESH
                                       : claim->is_made ? MADE
                                                        : "",
                                       claim->source_digest, claim->target_digest});
    }
    EACH_ITEM (item, sync->wanted) {
        struct schema_row *row = item->twin ? NULL : row_named(sync, item);
        bool stays = row && (item->claim.is_left_out || item->is_deferred ||
                             (sync->is_in_loop && item->claim.source_digest != 0));
        if (stays)
            row->is_seen = true;
    }
    for (struct schema_row *row = sync->record.rows; row; row = row->hh.next)
        if (!row->is_seen)
            schema_record_remove(row);
}

void
sync_record_intent(struct schema_sync *sync, const struct schema_item *item)
{
    put(sync, item->key, (struct schema_fields){.origin = item->place, .note = SYNC_FRESH});
}

void
sync_record_made(struct schema_sync *sync, const struct schema_item *item, bool is_new)
{
    bool is_fresh = is_new || (item->twin && item->twin->claim.is_fresh);
    put(sync, item->key,
        (struct schema_fields){.origin = item->place,
                               .note = is_fresh                                  ? SYNC_FRESH
                                       : item->twin && item->twin->claim.is_made ? MADE
                                                                                 : "",
                               .source_digest = item_digest(item, true)});
}

void
sync_record_left_out(struct schema_sync *sync, const struct schema_item *item, const char *why)
{
    char *note = wc_format(LEFT_OUT "%s", why);
    put(sync, item->key,
        (struct schema_fields){.note = note, .source_digest = item_digest(item, true)});
    free(note);
}

const char *
sync_find_hindrance(struct schema_sync *sync, const struct schema_item *item)
{
    struct wc_buf dependents = {0};
    const char *hindrance = NULL;
    if (item->of && !item_is(item, IS_FACET))
        object_gather_dependents(item->of, inventory_new_mark(sync->found), &dependents);
    EACH_OBJECT (dependent, dependents) {
        const struct schema_item *held = dependent->item;
        /* The copies that partitions get of their parent's indexes go with those. */
        bool is_copy =
            held && held->kind == item->kind && held->rel != item->rel && item_is(held, IS_BUILT);
        if (!held)
            hindrance = "an object that walcap does not know";
        else if (!held->is_gone && (item_holds_rows(held) || !(held->claim.is_ours || is_copy)))
            hindrance = held->key;
    }
    wc_buf_free(&dependents);
    return hindrance;
}

static void
mark_object_gone(struct object *object)
{
    if (object->item)
        object->item->is_gone = true;
    for (struct schema_item *facet = object->facets; facet; facet = facet->next_facet)
        facet->is_gone = true;
}

void
sync_mark_gone(struct schema_sync *sync, struct schema_item *item)
{
    item->is_gone = true;
    if (!item->of || item_is(item, IS_FACET))
        return;
    struct wc_buf dependents = {0};
    object_gather_dependents(item->of, inventory_new_mark(sync->found), &dependents);
    mark_object_gone(item->of);
    EACH_OBJECT (dependent, dependents)
        mark_object_gone(dependent);
    wc_buf_free(&dependents);
}
