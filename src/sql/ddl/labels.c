/* Follows changes of enums and composites where the target keeps their values as text. */
#include "internal.h"

static bool
may_have_row(struct plan *plan, const struct label_column *place, const char *condition)
{
    return !plan->db || target_has_row(plan, place->table, condition);
}

/* The column as text that compares exactly. */
static const char *
exact_text(struct plan *plan, const struct label_column *place)
{
    return plan_text(plan, "CAST(%s AS %s)", place->name, plan->dialect->ddl->exact_text_type);
}

static void
rename_label(struct plan *plan, const struct label_column *place, const char *old,
             const char *label)
{
    /* Unless the target's enum has both, renaming its label has done it. */
    if (plan->dialect->keeps_source_types && place->column->family == FAMILY_ENUM &&
        !string_list_has(&place->column->labels, label))
        return;
    const char *condition =
        plan_text(plan, "%s = %s", exact_text(plan, place), plan_string(plan, old));
    if (may_have_row(plan, place, condition))
        plan_add(plan, "UPDATE %s SET %s = %s WHERE %s", place->table, place->name,
                 plan_string(plan, label), condition);
}

static void
refuse_nested_label(struct plan *plan, const struct label_column *place, const char *old)
{
    /* Quotes and backslashes are escaped anew at each depth. */
    const char *part = plan_text(plan, "%.*s", (int)strcspn(old, "\"\\"), old);
    const char *condition = plan_text(plan, "%s(%s, %s) > 0", plan->dialect->ddl->find_function,
                                      exact_text(plan, place), plan_string(plan, part));
    if (may_have_row(plan, place, condition))
        plan_demand_copy(
            plan, place->source,
            plan_text(
                plan,
                "the label %s was renamed, and the target has it within the text of column %s",
                plan_string(plan, old), place->name));
}

static bool
has_same_members(const struct type_def *a, const struct type_def *b)
{
    bool is_same = a->member_count == b->member_count;
    for (size_t i = 0; is_same && i < a->member_count; i++)
        is_same = a->members[i].number == b->members[i].number;
    return is_same;
}

static void
follow_type(struct plan *plan, const struct label_column *place, const struct column_def *source,
            const struct type_def *old, const struct type_def *type)
{
    bool is_text = !plan->dialect->keeps_source_types || place->column->family == FAMILY_TEXT ||
                   place->column->family == FAMILY_VARCHAR ||
                   place->column->element.family == FAMILY_TEXT;
    if (type->kind != TYPE_ENUM) {
        if (is_text && !has_same_members(old, type) &&
            may_have_row(plan, place, plan_text(plan, "%s IS NOT NULL", place->name)))
            plan_demand_copy(
                plan, place->source,
                plan_text(
                    plan,
                    "type %s has other attributes now, and the target keeps column %s as text",
                    type->spelled, place->name));
        return;
    }
    bool is_whole = source->family == FAMILY_ENUM;
    if (is_whole && plan->db && plan->dialect->ddl->add_labels)
        plan->dialect->ddl->add_labels(plan, place, type);
    for (size_t i = 0; i < type->member_count; i++) {
        const struct type_member *was = member_by_number(old, type->members[i].number);
        if (!was || same(was->name, type->members[i].name) || (!plan->db && !is_text))
            continue;
        if (is_whole)
            rename_label(plan, place, was->name, type->members[i].name);
        else if (is_text)
            refuse_nested_label(plan, place, was->name);
    }
}

static void
follow_column(struct plan *plan, const struct schema_change *change, const struct table_def *target,
              const struct column_def *column)
{
    const struct column_def *was = column_by_number(change->before, column->number);
    int at = was ? table_def_find(target, was->name) : -1;
    if (at < 0)
        return;
    const struct label_column place = {change->after, target, &target->columns[at],
                                       plan_table(plan, target->schema, target->name),
                                       plan_name(plan, was->name)};
    for (size_t i = 0; i < change->after->type_count; i++) {
        const struct type_def *type = &change->after->types[i];
        const struct type_def *old = type_by_oid(change->before, type->oid);
        if (old && type_holds(change->after, column->type, type))
            follow_type(plan, &place, column, old, type);
    }
}

void
plan_relabelling(struct plan *plan, const struct schema_change *change,
                 const struct table_def *target)
{
    for (size_t i = 0; i < change->after->column_count && !(change->flags & CHANGE_RELOAD); i++)
        follow_column(plan, change, target, &change->after->columns[i]);
}
