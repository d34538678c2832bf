#include "hidden.h"

#include <ctype.h>
#include <stdlib.h>

struct withholding {
    struct inventory *inventory;
    bool is_native;
};

static bool
is_table(const struct withholding *self, const struct schema_item *item)
{
    return item->kind == ITEM_TABLE || item->kind == ITEM_FOREIGN_TABLE ||
           (item->kind == ITEM_MATERIALIZED_VIEW && !self->is_native);
}

static void withhold(const struct withholding *self, struct schema_item *item, const char *why);

/* Without any permissive policy a table shows no rows, so it is not more open than the source's. */
static void
withhold_permissive_policies(const struct withholding *self, uint32_t table)
{
    EACH_ITEM (policy, self->inventory)
        if (policy->kind == ITEM_POLICY && policy->rel == table && !policy->detail)
            withhold(self, policy, "its table has lost a restrictive policy to a hidden column");
}

/* As DROP with CASCADE would, except that tables stay, and a partition's index has its own fate. */
static void
withhold(const struct withholding *self, struct schema_item *item, const char *why)
{
    if (item->withheld)
        return;
    item->withheld = why;
    if (item->kind == ITEM_POLICY && item->detail)
        withhold_permissive_policies(self, item->rel);
    if (item_is(item, IS_FACET))
        return;
    EACH_OBJECT (dependent, item->of->dependents)
        if (dependent->item && !is_table(self, dependent->item) &&
            !(item_is(item, IS_BUILT) && item_is(dependent->item, IS_BUILT)))
            withhold(self, dependent->item, why);
}

static bool
is_in_word(char c)
{
    return isalnum((unsigned char)c) || c == '_' || (unsigned char)c >= 0x80;
}

static bool
names(const char *line, const char *column)
{
    for (const char *at = line; (at = strstr(at, column)); at++)
        if ((at == line || !is_in_word(at[-1])) && !is_in_word(at[strlen(column)]))
            return true;
    return false;
}

static bool
has_literal(const char *line)
{
    for (const char *at = line; *at; at++)
        if (*at == '\'' || (isdigit((unsigned char)*at) && at > line && strchr(" ([", at[-1])))
            return true;
    return false;
}

/*
 * A literal beside a masked column may be one of its values, and would match no masked one. The
 * server prints each result column and each clause on a line, and only CASE over several.
 */
static bool
has_literal_beside(const char *definition, const char *column)
{
    char *lines = wc_strdup(definition), *rest;
    bool found = false;
    for (char *line = strtok_r(lines, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        found |= names(line, column) && (has_literal(line) || strstr(line, "CASE "));
    free(lines);
    return found;
}

/* A restrictive policy must not be missing by chance, so no policy is left to the target to try. */
static void
doubt(const struct withholding *self, struct schema_item *first, const char *column,
      const char *why)
{
    struct wc_buf objects = {0};
    wc_buf_put(&objects, &first->of, sizeof first->of);
    object_gather_dependents(first->of, inventory_new_mark(self->inventory), &objects);
    EACH_OBJECT (object, objects) {
        struct schema_item *item = object->item;
        if (!item || is_table(self, item))
            continue;
        if (item->kind == ITEM_POLICY || (item->make && has_literal_beside(item->make, column)))
            withhold(self, item, why);
        item->optional = true;
    }
    wc_buf_free(&objects);
}

/* Nothing can refer to a partitioned table that lacks the rows of a partition. */
static void
withhold_referrers(const struct withholding *self, const struct schema_item *child, const char *why)
{
    for (struct schema_item *facet = child->of->facets; facet; facet = facet->next_facet) {
        const struct schema_item *parent =
            inventory_at(self->inventory, CLASS_RELATION, facet->other);
        if (facet->kind != ITEM_ATTACHMENT || !parent)
            continue;
        EACH_OBJECT (dependent, parent->of->dependents)
            if (dependent->item && dependent->item->kind == ITEM_FOREIGN_KEY &&
                dependent->item->rel != parent->id)
                withhold(self, dependent->item, why);
        withhold_referrers(self, parent, why);
    }
}

/* Those of a table to its parents, and of its indexes to theirs. */
static void
withhold_links(const struct withholding *self, const struct schema_item *child, const char *why)
{
    EACH_ITEM (link, self->inventory)
        if ((link->kind == ITEM_ATTACHMENT || link->kind == ITEM_PARENT ||
             link->kind == ITEM_INDEX_ATTACHMENT) &&
            (link->of->item == child || link->of->item->rel == child->id))
            withhold(self, link, why);
    withhold_referrers(self, child, why);
}

static const char *
reason(const struct withholding *self, uint32_t oid, const char *column, const char *how)
{
    const struct schema_item *table = inventory_at(self->inventory, CLASS_RELATION, oid);
    const char *name = table ? table->name : "a table";
    if (strcmp(how, "where") == 0)
        return inventory_text(self->inventory, "--where leaves out rows of %s", name);
    return inventory_text(self->inventory, "column %s of %s is %s", column, name,
                          strcmp(how, "excluded") == 0 ? "excluded" : "masked");
}

static void
take_row(const struct withholding *self, const PGresult *rows, int row)
{
    const char *fate = PQgetvalue(rows, row, HIDDEN_FATE),
               *what = PQgetvalue(rows, row, HIDDEN_WHAT);
    const char *column = PQgetvalue(rows, row, HIDDEN_COLUMN);
    uint32_t class = (uint32_t)pg_get_int(rows, row, HIDDEN_CLASS);
    struct schema_item *item =
        inventory_at(self->inventory, class == CLASS_INHERITANCE ? CLASS_RELATION : class,
                     (uint32_t)pg_get_int(rows, row, HIDDEN_ID));
    if (!item || strcmp(fate, "leaking") == 0)
        return;
    const char *why = reason(self, (uint32_t)pg_get_int(rows, row, HIDDEN_TABLE), column,
                             PQgetvalue(rows, row, HIDDEN_HOW));
    if (class == CLASS_INHERITANCE) {
        withhold_links(self, item, why);
    } else if (strcmp(what, "partition key") == 0) {
        /* Its bounds are values of the column, so its partitions stand alone. */
        if (self->is_native)
            withhold(self, item, why);
    } else if (!is_table(self, item)) {
        if (strcmp(fate, "doubtful") == 0)
            doubt(self, item, column, why);
        else
            withhold(self, item, why);
    }
}

static bool
suits_mask(const struct schema_item *facet, enum hiding hiding, bool is_retyped)
{
    switch (facet->kind) {
    case ITEM_GENERATION:
        return false;
    case ITEM_COLUMN_COLLATION:
    case ITEM_STORAGE:
    case ITEM_COMPRESSION:
    case ITEM_TABLE_TYPE:
        return !is_retyped;
    case ITEM_NOT_NULL:
    case ITEM_NOT_NULL_NAME:
        return hiding != MASKED_BY_NULL;
    default:
        return true;
    }
}

static void
withhold_facets(const struct withholding *self, const struct ruled_relation *table, size_t place)
{
    const struct column_def *column = &table->def->columns[place];
    const struct schema_item *item = inventory_at(self->inventory, CLASS_RELATION, table->def->oid);
    enum hiding hiding = table->ruling->columns[place].hiding;
    if (!item || hiding == NOT_HIDDEN)
        return;
    char *new_type = ruled_relation_new_type(table, place);
    const char *why = reason(self, item->id, column->name, hiding == EXCLUDED ? "excluded" : "");
    for (struct schema_item *facet = item->of->facets; facet; facet = facet->next_facet)
        if ((facet->sub == column->number || facet->kind == ITEM_TABLE_TYPE) &&
            (hiding == EXCLUDED || !suits_mask(facet, hiding, new_type)))
            withhold(self, facet, why);
    free(new_type);
}

/* What is on a withheld object goes without a line of its own. */
static void
withhold_the_rest(const struct withholding *self)
{
    EACH_ITEM (item, self->inventory) {
        if (!item_is(item, IS_FACET) || !item->of)
            continue;
        const struct schema_item *holder = item->of->item;
        const struct schema_item *other =
            inventory_at(self->inventory, CLASS_RELATION, item->other);
        item->optional |= holder->optional && !is_table(self, holder);
        item->is_selected &= !holder->withheld;
        if (holder->withheld || (other && other->withheld))
            withhold(self, item, holder->withheld ? holder->withheld : other->withheld);
    }
}

void
inventory_withhold(struct inventory *inventory, bool is_native)
{
    const struct withholding self = {inventory, is_native};
    if (!inventory->hidden)
        return;
    for (int row = 0; row < PQntuples(inventory->hidden); row++)
        take_row(&self, inventory->hidden, row);
    for (size_t i = 0; i < inventory->ruled.count; i++) {
        const struct ruled_relation *table = &inventory->ruled.items[i];
        for (size_t place = 0; table->ruling && place < table->def->column_count; place++)
            withhold_facets(&self, table, place);
    }
    withhold_the_rest(&self);

    size_t kept = 0;
    EACH_ITEM (item, inventory) {
        if (!item->withheld) {
            inventory->items[kept++] = item;
            continue;
        }
        if (item->is_selected && !item_is(item, IS_COSMETIC))
            string_list_add(&inventory->withheld,
                            inventory_text(inventory, "%s (%s)", item->key, item->withheld));
        item->is_selected = false;
    }
    inventory->count = kept;
    inventory_rekey(inventory);
}
