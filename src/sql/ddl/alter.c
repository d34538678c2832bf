/* Finds what a table's change leaves to do on the target. */
#include <ctype.h>
#include <stdlib.h>

#include "base/caseless.h"
#include "internal.h"
#include "sql/names.h"

static const struct column_def *
by_name(const struct table_def *table, const char *name)
{
    int at = table_def_find(table, name);
    return at < 0 ? NULL : &table->columns[at];
}

/* Which names the target's columns have. */
enum naming { NAMED_EITHER_WAY, NAMED_AS_BEFORE, NAMED_AS_AFTER };

/* Where a name passes to another column, only the other names show how far the target is. */
static enum naming
naming_of(struct plan *plan, const struct schema_change *change, const struct table_def *target)
{
    bool reuses = false, renames = false, is_before = false, is_after = false;
    for (size_t i = 0; i < change->after->column_count; i++) {
        const struct column_def *column = &change->after->columns[i];
        const struct column_def *namesake = by_name(change->before, column->name);
        const struct column_def *was = column_by_number(change->before, column->number);
        reuses |= namesake && namesake != was;
        renames |= was && namesake != was;
        if (!namesake)
            *(by_name(target, column->name) ? &is_after : &is_before) = true;
    }
    for (size_t i = 0; i < change->before->column_count; i++) {
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a table with columns has them. */
        const char *name = change->before->columns[i].name;
        if (!by_name(change->after, name))
            *(by_name(target, name) ? &is_before : &is_after) = true;
    }
    if (!reuses)
        return NAMED_EITHER_WAY;
    if (is_before != is_after)
        return is_before ? NAMED_AS_BEFORE : NAMED_AS_AFTER;
    /* To drop and add a column once more does no harm, but to swap two does. */
    if (plan->db && (is_before || (renames && change->alone)))
        plan->manual_reason =
            "its columns exchange names, so walcap cannot see whether the target has the "
            "change; pass that transaction alone, with --on-ddl ignore and its position "
            "as --until";
    return NAMED_AS_BEFORE;
}

/* The first word of a native type and its modifiers, but no integer's display width. */
static const char *
normal_type(struct plan *plan, const char *type)
{
    size_t word = strcspn(type, "( ");
    bool is_integer = word >= 3 && strncasecmp(type + word - 3, "int", 3) == 0;
    const char *close = type[word] == '(' ? strrchr(type, ')') : NULL;
    char *normal = plan_keep(
        plan, wc_format("%.*s%s", (int)(close && !is_integer ? (size_t)(close + 1 - type) : word),
                        type, strcasestr(type, " unsigned") ? " unsigned" : ""));
    for (size_t i = 0; i < word; i++)
        normal[i] = (char)tolower((unsigned char)normal[i]);
    return normal;
}

bool
has_native_type(struct plan *plan, const struct column_def *target, const char *type)
{
    return same(normal_type(plan, target->native_type ? target->native_type : target->type),
                normal_type(plan, type));
}

static bool
has_values(struct plan *plan, const struct alteration *alteration, const struct step *step)
{
    return !(alteration->change->flags & CHANGE_RELOAD) &&
           target_has_row(
               plan, alteration->table,
               step->target ? plan_text(plan, "%s IS NOT NULL", plan_name(plan, step->target->name))
                            : "1 = 1");
}

/* A type's new name is no new type. */
static bool
is_retyped(const struct column_def *before, const struct column_def *after)
{
    enum { FIRST_USER_TYPE = 16384 };
    return before->type_oid != after->type_oid || before->typmod != after->typmod ||
           (after->type_oid < FIRST_USER_TYPE && !same(before->type, after->type));
}

static void
find_new_type(struct plan *plan, const struct alteration *alteration, struct step *step)
{
    const struct schema_change *change = alteration->change;
    const struct ddl_dialect *ddl = plan->dialect->ddl;
    bool retyped = is_retyped(step->before, step->after);
    if (!retyped && plan->dialect->reads_postgresql_text)
        return;
    const char *type = column_type(plan, change->after, step->after);
    bool differs = plan->dialect->keeps_source_types || change->flags & CHANGE_PARTIAL ||
                   same(step->before->type, "unknown") ||
                   !same(column_type(plan, change->before, step->before), type);
    /* An earlier release made it text. It stays so, as the engine would read it inexactly. */
    if (ddl->keeps_decimals_as_text && plan->db && step->before->family == FAMILY_NUMERIC &&
        step->after->family == FAMILY_NUMERIC && step->target->family == FAMILY_TEXT)
        differs = false;
    if (differs && !(plan->db && ddl->has_type(plan, step->target, type)))
        step->type = type;
    if (!retyped || (differs && !step->type) || change->flags & CHANGE_PARTIAL ||
        conversion_keeps_values(plan, step->before, step->after) ||
        !has_values(plan, alteration, step))
        return;
    const char *why = plan_text(
        plan, "column %s went from %s to %s, and its new values do not come with the change",
        plan_name(plan, step->after->name), step->before->type, step->after->type);
    if (step->type)
        plan->manual_reason = plan_text(plan, "%s, so convert them as the source did", why);
    else
        plan_demand_copy(plan, change->after, why);
}

/* Whether the target computes the column in another way than the source now does. */
static bool
generates_otherwise(struct plan *plan, const struct alteration *alteration, const struct step *step)
{
    const struct ddl_dialect *ddl = plan->dialect->ddl;
    enum { SETS_EXPRESSIONS = 170000 };
    if (!step->target->generated || step->target->is_virtual || !step->before->generated ||
        !plan->db)
        return false;
    if (!step->after->generated)
        return true;
    return alteration->change->flags & CHANGE_RELOAD && source_version(plan) >= SETS_EXPRESSIONS &&
           ddl->expression_differs && ddl->expression_differs(plan, alteration, step);
}

static void
find_fill(struct plan *plan, const struct alteration *alteration, struct step *step)
{
    const struct column_def *column = step->after;
    const char *name = plan_name(plan, column->name);
    if (column->missing_unknown && !step->target &&
        (!plan->db || has_values(plan, alteration, step)))
        plan_demand_copy(
            plan, alteration->change->after,
            plan_text(plan, "the value that older rows have in the new column %s is not known",
                      name));
    if (!column->missing)
        return;
    struct wc_buf literal = {0};
    struct wc_error why;
    if (dialect_put_value(plan->dialect, column, step->target, wc_bytes_of(column->missing),
                          &literal, &why) == WC_OK)
        step->fill = wc_buf_text(&literal);
    plan_keep(plan, literal.ptr);
    if (!step->fill && !step->target && (!plan->db || has_values(plan, alteration, step)))
        plan_refuse(plan,
                    "the new column %s has a default that %s cannot hold (%s); add the column by "
                    "hand, as text if need be, with "
                    "ALTER TABLE %s ADD COLUMN %s %s;",
                    name, plan->dialect->name, why.message, alteration->table, name,
                    plan->dialect->long_text_type);
}

static void
add_step(struct plan *plan, struct alteration *alteration, enum naming naming,
         const struct column_def *after)
{
    const struct table_def *target = alteration->target;
    struct step *step = &alteration->steps[alteration->count++];
    *step = (struct step){.before = column_by_number(alteration->change->before, after->number),
                          .after = after};
    if (step->before && naming != NAMED_AS_AFTER)
        step->target = by_name(target, step->before->name);
    if (!step->target && naming != NAMED_AS_BEFORE)
        step->target = by_name(target, after->name);

    if (!step->before) {
        step->type = step->target ? NULL : column_type(plan, alteration->change->after, after);
        find_fill(plan, alteration, step);
    } else if (!step->target) {
        /* The first row will say that the target lacks it. */
        alteration->count--;
    } else {
        step->renames = !same(step->target->name, after->name);
        step->changes_null =
            step->target->not_null != after->not_null && step->before->not_null != after->not_null;
        step->stops_generating = generates_otherwise(plan, alteration, step);
        find_new_type(plan, alteration, step);
    }
}

/* The primary key as names of the target's columns, with no name for a column that it lacks. */
static const char *
primary_on_target(struct plan *plan, const struct alteration *alteration,
                  const struct table_def *table)
{
    const char *names = NULL;
    for (size_t i = 0; i < table->primary_count && primary_key_clause(plan, table); i++) {
        const char *name = "?";
        for (size_t at = 0; at < alteration->count; at++) {
            const struct step *step = &alteration->steps[at];
            if (step->target && (step->after ? step->after : step->before)->number ==
                                    table->columns[table->primary[i]].number)
                name = plan_name(plan, step->target->name);
        }
        names = plan_join(plan, names, name);
    }
    return names ? names : "";
}

/* A key of the user's own choosing stays. */
static void
find_key_change(struct plan *plan, struct alteration *alteration)
{
    const struct table_def *target = alteration->target;
    const char *before = primary_on_target(plan, alteration, alteration->change->before);
    const char *after = primary_on_target(plan, alteration, alteration->change->after);
    const char *has =
        plan->db ? plan_names(plan, target, target->primary, target->primary_count) : before;
    if (same(before, after) || same(has, after) || (*has && !same(has, before)))
        return;
    alteration->drops_primary = *has;
    alteration->new_primary = primary_key_clause(plan, alteration->change->after);
}

bool
takes_name_of_other(const struct alteration *alteration, const struct step *step)
{
    for (size_t i = 0; i < alteration->count; i++)
        if (alteration->steps[i].renames &&
            same(alteration->steps[i].target->name, step->after->name))
            return true;
    return false;
}

bool
type_is_long(const char *type)
{
    return strcasestr(type, "text") || strcasestr(type, "blob") || strcasestr(type, "json");
}

const char *
added_column(struct plan *plan, const struct step *step)
{
    const char *fill = "";
    if (step->fill)
        fill = plan_text(plan,
                         plan->dialect->ddl->long_default_is_expression && type_is_long(step->type)
                             ? " DEFAULT (%s)"
                             : " DEFAULT %s",
                         step->fill);
    return plan_text(plan, "%s %s%s%s", plan_name(plan, step->after->name), step->type,
                     step->after->not_null ? " NOT NULL" : "", fill);
}

bool
fill_is_momentary(const struct step *step)
{
    return step->fill && step->after->family >= FAMILY_DATE &&
           step->after->family <= FAMILY_TIMESTAMPTZ;
}

/* A column that was added by hand may lack the value that the source's older rows have. */
static void
fill_added_columns(struct plan *plan, const struct alteration *alteration)
{
    for (size_t i = 0; i < alteration->count; i++) {
        const struct step *step = &alteration->steps[i];
        if (!step->fill || !step->target || step->target->not_null || step->target->generated)
            continue;
        const char *name = plan_name(plan, step->target->name);
        if (target_has_row(plan, alteration->table, plan_text(plan, "%s IS NULL", name)))
            plan_add(plan, "UPDATE %s SET %s = %s WHERE %s IS NULL", alteration->table, name,
                     step->fill, name);
    }
}

void
plan_columns(struct plan *plan, const struct schema_change *change, const struct table_def *target,
             bool is_detached)
{
    const struct table_def *before = change->before;
    struct alteration alteration = {
        .change = change,
        .target = target,
        .table = plan_table(plan, target->schema, target->name),
        .is_detached = is_detached,
        .steps = plan_keep(plan, wc_alloc((before->column_count + change->after->column_count) *
                                          sizeof(struct step))),
    };
    enum naming naming = naming_of(plan, change, target);
    /* Generated columns go first, since they hold on to others. */
    for (int generated = 1; generated >= 0 && naming != NAMED_AS_AFTER; generated--) {
        for (size_t i = 0; i < before->column_count; i++) {
            struct step step = {.before = &before->columns[i],
                                .target = by_name(target, before->columns[i].name)};
            if (step.target && step.target->generated == generated &&
                !column_by_number(change->after, step.before->number))
                alteration.steps[alteration.count++] = step;
        }
    }
    for (size_t i = 0; i < change->after->column_count; i++)
        add_step(plan, &alteration, naming, &change->after->columns[i]);
    find_key_change(plan, &alteration);
    fill_added_columns(plan, &alteration);

    size_t planned = plan->statements.count;
    plan->dialect->ddl->alter(plan, &alteration);
    if (change->flags & CHANGE_RELOAD && plan->statements.count > planned &&
        (!plan->db || (!plan->dialect->ddl->empties_on_demand &&
                       target_has_row(plan, alteration.table, "1 = 1"))))
        plan_add_to(plan, &plan->emptying, "DELETE FROM %s%s",
                    plan->dialect->has_inheritance ? "ONLY " : "", alteration.table);
}

/* Whether names that differ only in the case of their letters are one table here. */
static bool
are_one_name(struct plan *plan, const char *a, const char *b)
{
    const struct ddl_dialect *ddl = plan->dialect->ddl;
    return strcasecmp(a, b) == 0 && (plan->dialect->ignores_table_case ||
                                     (ddl->ignores_table_case && ddl->ignores_table_case(plan)));
}

static void
plan_rename(struct plan *plan, const struct table_def *target, const struct table_def *after)
{
    const char *schema = plan_place_for(plan, after->schema, after->name).schema;
    const char *from = plan_table(plan, target->schema, target->name);
    const char *to = plan_table_for(plan, after);
    if (same(from, to))
        return;
    if (plan->dialect->has_schemas) {
        plan_table_move(plan, (struct place){target->schema, target->name},
                        (struct place){schema, plan_name_for(plan, after)});
        return;
    }
    if (!are_one_name(plan, from, to))
        plan_add(plan, "ALTER TABLE %s RENAME TO %s", from, to);
    else if (plan->dialect->ddl->change_case)
        plan->dialect->ddl->change_case(plan, from, to, plan_name_for(plan, after));
}

/* Under its old name, or else its new one. */
static const struct table_def *
find_target(struct plan *plan, const struct table_def *before, const struct table_def *after)
{
    if (!plan->db)
        return before;
    const struct table_def *old = target_table_for(plan, before->schema, before->name);
    const char *quoted = plan_table_for(plan, after);
    if (same(plan_table_for(plan, before), quoted))
        return old;
    const struct table_def *new = target_table_for(plan, after->schema, after->name);
    /* The target has the change already, and the old name is now the parent's. */
    if (old && is_parent_of(plan, old, after))
        return new;
    if (old && new)
        refuse_namesake(plan, after, false);
    if (old && new && !are_one_name(plan, old->name, new->name) &&
        !plan_drop_of_empty_parent(plan, after))
        plan_refuse(plan,
                    "it was renamed to %s, and the target has a table of that name already; move "
                    "that away, or run on the target: DROP TABLE %s;",
                    plan_log_name(plan, after), quoted);
    return old ? old : new;
}

static bool
has_same_key(const struct table_def *a, const struct table_def *b)
{
    bool is_same = a->key_count == b->key_count;
    for (size_t i = 0; is_same && i < a->key_count; i++)
        is_same = a->columns[a->key[i]].number == b->columns[b->key[i]].number;
    return is_same;
}

/* A column that keeps its name on the source keeps the one that it has on the target. */
static const struct schema_change *
with_target_names(struct plan *plan, const struct schema_change *change,
                  const struct table_def *target)
{
    struct schema_change *named = plan_keep(plan, wc_alloc(sizeof *named));
    *named = *change;
    named->before = plan_with_target_names(plan, change->before, target);
    named->after = plan_with_target_names(plan, change->after, target);
    for (size_t i = 0; i < change->after->column_count; i++) {
        const struct column_def *column = &change->after->columns[i];
        const struct column_def *was = column_by_number(change->before, column->number);
        if (was && !same(was->name, column->name) && caseless_equal(was->name, column->name) &&
            by_name(target, was->name))
            named->after->columns[i].name =
                plan_keep(plan, column_name_for(plan->dialect, plan->db, column));
    }
    return named;
}

void
plan_alteration(struct plan *plan, const struct schema_change *change)
{
    const struct ddl_dialect *ddl = plan->dialect->ddl;
    const struct table_def *target = find_target(plan, change->before, change->after);
    if (change->before->column_count == 0 && change->after->column_count > 0 &&
        !(change->flags & CHANGE_PARTIAL) && ddl->needs_a_column && (!target || !plan->db)) {
        plan_creation(plan, change->after, false);
        return;
    }
    if (!target)
        return;
    if (plan->db && plan->dialect->uses_libpq)
        change = with_target_names(plan, change, target);
    if (ddl->follow_types)
        ddl->follow_types(plan, change->before, change->after);
    plan_relabelling(plan, change, target);
    bool is_detached = plan_detachment(plan, change, target);
    plan_columns(plan, change, target, is_detached);
    plan_rename(plan, target, change->after);
    plan_lineage(plan, change->before, change->after, target);
    if (ddl->drop_unused_types)
        ddl->drop_unused_types(plan, change->before, change->after);

    const char *index = key_index_statement(plan, change->after);
    if (index && !has_same_key(change->before, change->after))
        plan_add_to(plan, &plan->tidying, "%s", index);
}
