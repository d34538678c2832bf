/* A statement names only the column that it changes. Where it must, the target tells its type. */
#include <stdlib.h>

#include "internal.h"
#include "sql/names.h"

static const struct column_def *
find_column(const struct plan *plan, const struct table_def *table, const char *name)
{
    int at = column_spelled(plan->dialect, table, name);
    return at < 0 ? NULL : &table->columns[at];
}

static void
take_type(struct column_def *column, const struct column_def *from)
{
    column_def_set_type(column, from->type);
    text_replace(&column->native_type, from->native_type);
    column->not_null = from->not_null;
}

static bool
is_in_primary_key(const struct table_def *table, const struct column_def *column)
{
    for (size_t i = 0; i < table->primary_count; i++)
        if (&table->columns[table->primary[i]] == column)
            return true;
    return false;
}

/* after is NULL for a column that is dropped. Returns whether its old type is now known. */
static bool
complete(const struct plan *plan, const struct table_def *target, struct column_def *before,
         struct column_def *after)
{
    const struct column_def *present = find_column(plan, target, before->name);
    if (present && after && same(before->name, after->name) && plan->dialect->uses_libpq)
        text_replace(&after->name, present->name);
    if (present)
        text_replace(&before->name, present->name);
    else if (after)
        present = find_column(plan, target, after->name);
    if (!present || !after)
        return false;
    if (same(before->type, "unknown"))
        take_type(before, present);
    if (same(after->type, "unknown"))
        take_type(after, present);
    after->not_null |= is_in_primary_key(target, present);
    return true;
}

/* Whether IF EXISTS or IF NOT EXISTS kept the clause from acting, as far as the target shows. */
static bool
did_nothing(const struct plan *plan, const struct schema_change *change,
            const struct table_def *target)
{
    if (!(change->flags & CHANGE_LOOSE) || !target)
        return false;
    if (change->before->column_count > 0)
        return !find_column(plan, target, change->before->columns[0].name);
    return change->after->column_count > 0 &&
           find_column(plan, target, change->after->columns[0].name);
}

void
plan_partial_alteration(struct plan *plan, const struct schema_change *change)
{
    const struct table_def *target =
        plan->db ? target_table_for(plan, change->before->schema, change->before->name) : NULL;
    if (did_nothing(plan, change, target))
        return;
    struct table_def *before = table_def_copy(change->before);
    struct table_def *after = table_def_copy(change->after);
    struct column_def *changed = after->column_count > 0 ? after->columns : NULL;
    struct schema_change whole = *change;
    whole.before = before;
    whole.after = after;
    if (before->column_count > 0 && (target ? complete(plan, target, before->columns, changed)
                                            : changed && same(changed->type, "unknown")))
        whole.flags &= ~(unsigned)CHANGE_PARTIAL;
    plan_alteration(plan, &whole);
    table_def_free(before);
    table_def_free(after);
}
