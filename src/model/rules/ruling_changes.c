/* Whether other rules, or DDL under the same ones, make the rows that were delivered wrong. */
#include <string.h>

#include "model/rules/pins.h"
#include "model/rules/ruling.h"

static struct ruled_column
column_of(const struct ruling *ruling, size_t place)
{
    return ruling ? ruling->columns[place] : (struct ruled_column){0};
}

static bool
hide_alike(struct ruled_column a, struct ruled_column b)
{
    return a.hiding == b.hiding && (a.hiding != MASKED_BY_TEXT || strcmp(a.text, b.text) == 0);
}

static bool
filter_alike(const struct ruling *a, const struct table_def *a_table, const struct ruling *b,
             const struct table_def *b_table)
{
    size_t count = a ? a->filter_count : 0;
    bool alike = count == (b ? b->filter_count : 0);
    for (size_t i = 0; i < count && alike; i++) {
        const struct row_filter *first = &a->filters[i], *second = &b->filters[i];
        alike =
            strcmp(first->rule->value, second->rule->value) == 0 && !first->bound == !second->bound;
        for (size_t at = 0; alike && first->bound && at < first->rule->condition->columns.count;
             at++)
            alike = a_table->columns[first->places[at]].number ==
                    b_table->columns[second->places[at]].number;
    }
    return alike;
}

bool
rules_differ_for(const struct rules *a, const struct rules *b, const struct table_def *table)
{
    struct ruling *first = ruling_new(a, table, PIN_NOTHING);
    struct ruling *second = ruling_new(b, table, PIN_NOTHING);
    bool differ = !filter_alike(first, table, second, table);
    for (size_t i = 0; i < table->column_count; i++)
        differ |=
            !hide_alike(column_of(first, i), column_of(second, i)) ||
            (column_of(first, i).hiding == MASKED_BY_HASH && strcmp(a->key_mark, b->key_mark) != 0);
    ruling_free(first);
    ruling_free(second);
    return differ;
}

/* Whether a value's text may be another, though its row has not changed. */
static bool
prints_otherwise(const struct table_def *before, const struct column_def *column,
                 const struct table_def *after)
{
    bool differs = false;
    for (const struct type_def *old = before->types; old < before->types + before->type_count;
         old++) {
        for (size_t i = 0; i < after->type_count && column->family != FAMILY_TEXT; i++) {
            const struct type_def *new = &after->types[i];
            bool is_own = old->oid == column->base.oid || old->oid == column->element.oid;
            if (new->oid != old->oid || !is_own)
                continue;
            size_t kept = 0;
            for (size_t a = 0; a < old->member_count; a++)
                for (size_t b = 0; b < new->member_count; b++)
                    kept += old->members[a].number == new->members[b].number &&
                            (old->kind != TYPE_ENUM ||
                             strcmp(old->members[a].name, new->members[b].name) == 0);
            differs |=
                kept < (old->kind == TYPE_ENUM ? old->member_count
                                               : WC_MAX(old->member_count, new->member_count));
        }
    }
    return differs;
}

/* Rows may have passed before a filter failed, unless it has yet to find its first column. */
static bool
may_have_filtered(const struct table_def *old_table, const struct ruling *after,
                  const struct table_def *new_table)
{
    bool had_all = true, has_dropped = false;
    for (size_t i = 0; i < new_table->column_count; i++)
        had_all &= !ruling_filters_by(after, i) ||
                   table_def_find_number(old_table, new_table->columns[i].number) >= 0;
    for (size_t i = 0; i < old_table->column_count; i++)
        has_dropped |= !old_table->columns[i].name;
    return after && after->filter_count > 0 && (had_all || has_dropped);
}

bool
ruling_voids_rows(const struct ruling *before, const struct table_def *old_table,
                  const struct ruling *after, const struct table_def *new_table)
{
    /* The next row stops the run, unless a later change ends the failure first. */
    if (after && after->failure)
        return false;
    if (before && before->failure)
        return may_have_filtered(old_table, after, new_table);
    bool voids = !filter_alike(before, old_table, after, new_table);
    for (size_t i = 0; i < old_table->column_count && !voids; i++) {
        const struct column_def *column = &old_table->columns[i];
        int place = column->name ? table_def_find_number(new_table, column->number) : -1;
        if (place < 0)
            continue;
        struct ruled_column now = column_of(after, (size_t)place);
        voids = (now.hiding != EXCLUDED && !hide_alike(column_of(before, i), now)) ||
                ((now.hiding == MASKED_BY_HASH || ruling_filters_by(before, i)) &&
                 prints_otherwise(old_table, column, new_table));
    }
    return voids;
}

bool
rules_shift(const struct rules *rules, const struct table_def *before,
            const struct table_def *after)
{
    struct ruling *first = ruling_new(rules, before, PIN_NOTHING);
    struct ruling *second = ruling_new(rules, after, PIN_NOTHING);
    bool shifts = (first ? first->filter_count : 0) != (second ? second->filter_count : 0) ||
                  ruling_voids_rows(first, before, second, after);
    for (size_t i = 0; i < before->column_count; i++) {
        int place = table_def_find_number(after, before->columns[i].number);
        shifts |= place >= 0 && !hide_alike(column_of(first, i), column_of(second, (size_t)place));
    }
    ruling_free(first);
    ruling_free(second);
    return shifts;
}
