/* Which items the flags that select tables take: those tables, what is on them, and what they need.
 */
#include "base/text.h"
#include "model/own_tables.h"
#include "model/selection.h"
#include "sync.h"

struct choice {
    struct inventory *inventory;
    const struct settings *settings;
    unsigned barred; /* the mark of objects that rest on a table which is left out */
};

/* Partitions and children have a facet that leads to each of their parents. */
static void
gather_ancestors(const struct inventory *inventory, const struct schema_item *table,
                 struct wc_buf *out)
{
    for (const struct schema_item *facet = table->of->facets; facet; facet = facet->next_facet) {
        const struct schema_item *parent =
            facet->kind == ITEM_ATTACHMENT || facet->kind == ITEM_PARENT
                ? inventory_at(inventory, CLASS_RELATION, facet->other)
                : NULL;
        if (!parent || !item_is(parent, IS_RELATION))
            continue;
        struct ancestor name = {.schema = (char *)parent->space, .name = (char *)parent->label};
        wc_buf_put(out, &name, sizeof name);
        gather_ancestors(inventory, parent, out);
    }
}

static bool
takes(const struct choice *choice, const struct settings *settings,
      const struct schema_item *relation)
{
    struct wc_buf ancestors = {0};
    gather_ancestors(choice->inventory, relation, &ancestors);
    struct table_def def = {.schema = (char *)relation->space,
                            .name = (char *)relation->label,
                            .inherited = (void *)ancestors.ptr,
                            .inherited_count = ancestors.len / sizeof(struct ancestor)};
    bool taken = selection_takes(settings, &def);
    wc_buf_free(&ancestors);
    return taken;
}

static bool
is_table(const struct object *object)
{
    return object->item && object->item->kind == ITEM_TABLE;
}

/* A table can do without its parents, and a sequence without the table that owns it. */
static void
bar(const struct choice *choice, struct object *object)
{
    if (object->mark == choice->barred)
        return;
    object->mark = choice->barred;
    EACH_OBJECT (dependent, object->dependents)
        if (!is_table(dependent) && !(dependent->item && dependent->item->kind == ITEM_SEQUENCE))
            bar(choice, dependent);
}

/* A partitioned table that lacks a partition has its own parts, but nothing may read all its rows.
 */
static void
bar_readers_above(const struct choice *choice, const struct schema_item *table)
{
    for (const struct schema_item *facet = table->of->facets; facet; facet = facet->next_facet) {
        const struct schema_item *parent =
            inventory_at(choice->inventory, CLASS_RELATION, facet->other);
        if (facet->kind != ITEM_ATTACHMENT || !parent)
            continue;
        EACH_OBJECT (dependent, parent->of->dependents)
            if (dependent->item && dependent->item->kind == ITEM_FOREIGN_KEY &&
                dependent->item->rel != parent->id)
                bar(choice, dependent);
        bar_readers_above(choice, parent);
    }
}

static bool
is_available(const struct choice *choice, const struct schema_item *item)
{
    return item && item->kind != ITEM_PASSING_INDEX &&
           !(item->of && item->of->mark == choice->barred);
}

static void take(const struct choice *choice, struct schema_item *item);

/* pg_depend does not know what a function's body calls, so this goes by the names in it. */
static void
take_callees(const struct choice *choice, const struct schema_item *caller)
{
    EACH_ITEM (callee, choice->inventory) {
        if (callee->kind != ITEM_FUNCTION || callee->is_selected)
            continue;
        size_t len = strlen(callee->label);
        for (const char *at = caller->make; (at = strcasestr(at, callee->label)); at += len)
            if (at > caller->make && strchr(" \t\n.(,=\"", at[-1]) &&
                at[len + strspn(at + len, "\" ")] == '(')
                take(choice, callee);
    }
}

static void
take(const struct choice *choice, struct schema_item *item)
{
    if (!is_available(choice, item) || item->is_selected)
        return;
    item->is_selected = true;
    if (!item->of || item_is(item, IS_FACET))
        return;
    /* --target-schema takes relations out of their schemas. */
    bool moves = choice->settings->target_schema && (item_is(item, IS_RELATION) || item->rel);
    EACH_OBJECT (needed, item->of->needs)
        if (!(moves && needed->address >> 32 == CLASS_SCHEMA))
            take(choice, needed->item);
    if (item->kind == ITEM_FUNCTION &&
        !(selection_takes_all(choice->settings) && !choice->settings->target_schema))
        take_callees(choice, item);
}

static bool
is_selected_at(const struct choice *choice, uint32_t relation)
{
    const struct schema_item *item = inventory_at(choice->inventory, CLASS_RELATION, relation);
    return item && item->is_selected;
}

static void
bar_the_excluded(const struct choice *choice)
{
    struct settings excluding = {
        .exclude_tables = choice->settings->exclude_tables,
        .copy.table_exclusion_filter = choice->settings->copy.table_exclusion_filter,
    };
    EACH_ITEM (item, choice->inventory) {
        if (!item_is(item, IS_RELATION) ||
            takes(choice, item_holds_rows(item) ? choice->settings : &excluding, item))
            continue;
        bar(choice, item->of);
        bar_readers_above(choice, item);
    }
}

/* The publications that walcap reads the source by are its own. */
static bool
is_walcaps(const struct settings *settings, const struct schema_item *item)
{
    const char *named = settings->logical.publication_name;
    if (item->kind == ITEM_COMMENT)
        return item->of && item->of->item->kind == ITEM_PUBLICATION &&
               has_prefix(item->definition, FETCH_MARK);
    return item->kind == ITEM_PUBLICATION &&
           (strcmp(item->label, "molt_fetch") == 0 || (named && strcmp(item->label, named) == 0));
}

void
sync_choose(struct inventory *inventory, const struct settings *settings)
{
    const struct choice choice = {inventory, settings, inventory_new_mark(inventory)};
    bool takes_the_rest = settings->tables.count == 0 && !settings->copy.schema_filter &&
                          !settings->copy.table_filter && !settings->target_schema;
    if (!selection_takes_all(settings))
        bar_the_excluded(&choice);
    EACH_ITEM (item, inventory)
        if (is_walcaps(settings, item))
            bar(&choice, item->of);

    EACH_ITEM (item, inventory) {
        bool goes_with_table = item->rel || (item->kind == ITEM_SEQUENCE && item->other);
        if (!item_is(item, IS_FACET) && !goes_with_table &&
            (takes_the_rest || (item_is(item, IS_RELATION) && takes(&choice, settings, item))))
            take(&choice, item);
    }
    EACH_ITEM (item, inventory) {
        uint32_t table = item->kind == ITEM_SEQUENCE ? item->other : item->rel;
        if (!item_is(item, IS_FACET) && table && is_selected_at(&choice, table) &&
            (takes_the_rest || item->kind != ITEM_PUBLISHED_TABLE))
            take(&choice, item);
    }
    EACH_ITEM (item, inventory) {
        if (!item_is(item, IS_FACET))
            continue;
        bool of_shared_schema = settings->target_schema && item->class == CLASS_SCHEMA;
        item->is_selected = item->of ? item->of->item->is_selected && !of_shared_schema &&
                                           (!item->other || is_selected_at(&choice, item->other))
                                     : takes_the_rest;
    }
}
