/*
 * ALTER TABLE for CockroachDB. It rewrites no column that an index or a constraint has, and has no
 * table without a primary key. So what holds a column is taken away first and made again after,
 * and a hidden column is the key in between.
 */
#include "ddl.h"
#include "sql/postgresql/ddl.h"

/* Types of one group are stored alike, so a column can go from one to another as it is. */
static enum type_family
group_of(enum type_family family)
{
    switch (family) {
    case FAMILY_INT2:
    case FAMILY_INT4:
        return FAMILY_INT8;
    case FAMILY_FLOAT4:
        return FAMILY_FLOAT8;
    case FAMILY_CHAR:
    case FAMILY_VARCHAR:
        return FAMILY_TEXT;
    case FAMILY_BIT:
        return FAMILY_VARBIT;
    case FAMILY_TIMESTAMP:
        return FAMILY_TIMESTAMPTZ;
    default:
        return family;
    }
}

static bool
loses_places(const struct column_def *from, const struct column_def *to)
{
    enum { FULL_FRACTION = 6 };
    enum type_family group = group_of(to->family);
    if (group == FAMILY_NUMERIC)
        return to->scale < from->scale;
    return (group == FAMILY_TIMESTAMPTZ || group == FAMILY_TIME || group == FAMILY_TIMETZ) &&
           to->precision >= 0 &&
           to->precision < (from->precision < 0 ? FULL_FRACTION : from->precision);
}

/* USING always rewrites, so it is kept for the changes that do so anyway. */
static bool
rewrites(const struct step *step)
{
    if (!step->type || !step->target)
        return false;
    struct table_def *table = wc_alloc(sizeof *table);
    struct column_def *to = table->columns = wc_alloc(sizeof *table->columns);
    table->column_count = 1;
    column_def_set_type(to, step->type);
    bool does = group_of(step->target->family) != group_of(to->family) ||
                to->family == FAMILY_ARRAY || to->family == FAMILY_INTERVAL ||
                loses_places(step->target, to);
    table_def_free(table);
    return does;
}

static struct answer
ask_about(struct plan *plan, const struct alteration *alteration, size_t width, const char *sql,
          const char *more)
{
    return ask_target(plan, width, sql,
                      PG_PARAMS(plan_text(plan, "%u", alteration->target->oid), more));
}

/* A foreign key cannot come back until its other table has the new type too. */
static void
free_column(struct plan *plan, const struct alteration *alteration, const struct step *step,
            struct string_list *indexes)
{
    static const char constraints_sql[] =
        "SELECT nspname, relname, conname, pg_get_constraintdef(k.oid) FROM pg_constraint k"
        " JOIN pg_class c ON c.oid = conrelid JOIN pg_namespace n ON n.oid = relnamespace"
        " WHERE contype IN ('c', 'f') AND (conrelid = $1::oid AND $2::int2 = ANY (conkey)"
        " OR confrelid = $1::oid AND $2::int2 = ANY (confkey))";
    static const char indexes_sql[] =
        "SELECT relname, pg_get_indexdef(indexrelid) FROM pg_index JOIN pg_class c"
        " ON c.oid = indexrelid WHERE indrelid = $1::oid AND NOT indisprimary"
        " AND $2::int2 = ANY (indkey)";
    const char *number = plan_text(plan, "%u", step->target->number);
    struct answer found = ask_about(plan, alteration, 4, constraints_sql, number);
    for (size_t i = 0; i < found.count; i++) {
        const char *table = plan_table(plan, found.rows[i][0], found.rows[i][1]);
        const char *name = plan_name(plan, found.rows[i][2]);
        const char *add =
            plan_text(plan, "ALTER TABLE %s ADD CONSTRAINT %s %s", table, name, found.rows[i][3]);
        plan_add(plan, "ALTER TABLE %s DROP CONSTRAINT %s", table, name);
        plan_add_to(plan, &plan->tidying, "%s", add);
        plan_add_to(plan, &plan->notes,
                    "a constraint was dropped for the new type of column %s; if it is the target's "
                    "own and has not come back, run: %s",
                    plan_name(plan, step->target->name), add);
    }
    found = ask_about(plan, alteration, 2, indexes_sql, number);
    for (size_t i = 0; i < found.count; i++) {
        plan_add(plan, "DROP INDEX %s@%s CASCADE", alteration->table,
                 plan_name(plan, found.rows[i][0]));
        plan_add_to(plan, indexes, "%s", found.rows[i][1]);
    }
}

static bool
is_in_key(const struct table_def *target, const struct column_def *column)
{
    for (size_t i = 0; i < target->primary_count; i++)
        if (&target->columns[target->primary[i]] == column)
            return true;
    return false;
}

static bool
key_is_in_the_way(const struct alteration *alteration)
{
    bool is = alteration->drops_primary && !alteration->new_primary;
    for (size_t i = 0; i < alteration->count; i++) {
        const struct step *step = &alteration->steps[i];
        if (is_in_key(alteration->target, step->target))
            is |= rewrites(step) ||
                  (alteration->drops_primary && (!step->after || !step->after->not_null));
    }
    return is;
}

/* The target's present key, under the names that its columns are about to get. */
static const char *
same_key(struct plan *plan, const struct alteration *alteration)
{
    const struct table_def *target = alteration->target;
    const char *names = NULL;
    for (size_t k = 0; k < target->primary_count; k++) {
        const struct column_def *column = &target->columns[target->primary[k]];
        const char *name = column->name;
        for (size_t i = 0; i < alteration->count; i++)
            if (alteration->steps[i].target == column && alteration->steps[i].after)
                name = alteration->steps[i].after->name;
        names = plan_join(plan, names, plan_name(plan, name));
    }
    return plan_text(plan, "PRIMARY KEY (%s)", names);
}

/* In one statement, which leaves no index of the old key behind. name is NULL if it has none. */
static void
replace_key(struct plan *plan, const struct alteration *alteration, const char *name,
            const char *clause)
{
    if (name)
        plan_add(plan, "ALTER TABLE %s DROP CONSTRAINT %s, ADD CONSTRAINT %s %s", alteration->table,
                 name, name, clause);
    else
        plan_add(plan, "ALTER TABLE %s ADD %s", alteration->table, clause);
}

void
cockroachdb_alter(struct plan *plan, const struct alteration *alteration)
{
    static const char key_sql[] =
        "SELECT conname FROM pg_constraint WHERE conrelid = $1::oid AND contype = 'p'";
    static const char column_sql[] =
        "SELECT 1 FROM pg_attribute WHERE attrelid = $1::oid AND attname = $2";
    struct answer named = ask_about(plan, alteration, 1, key_sql, NULL);
    const char *key_name = named.count > 0 ? plan_name(plan, named.rows[0][0]) : NULL;
    bool was_hidden = ask_about(plan, alteration, 1, column_sql, HIDDEN_KEY).count > 0;
    bool hides = key_is_in_the_way(alteration);
    bool has_key = alteration->target->primary_count > 0;

    const char *key = alteration->new_primary;
    if (!key && hides && !alteration->drops_primary)
        key = same_key(plan, alteration);
    /* An earlier try may have ended half way. */
    if (!key && was_hidden && !has_key)
        key = primary_key_clause(plan, alteration->change->after);

    struct string_list indexes = {0};
    for (size_t i = 0; i < alteration->count; i++)
        if (rewrites(&alteration->steps[i]))
            free_column(plan, alteration, &alteration->steps[i], &indexes);
    if (hides && !was_hidden)
        plan_add(plan,
                 "ALTER TABLE %s ADD COLUMN " HIDDEN_KEY
                 " int8 NOT VISIBLE NOT NULL DEFAULT unique_rowid()",
                 alteration->table);
    if (hides)
        replace_key(plan, alteration, key_name, "PRIMARY KEY (" HIDDEN_KEY ")");

    /* The indexes' definitions have the old names, so they come back before any other step. */
    struct alter_style style = {"STORED", rewrites};
    struct alteration rest = *alteration;
    rest.steps = plan_keep(plan, wc_alloc((rest.count + 1) * sizeof *rest.steps));
    for (size_t i = 0; i < rest.count; i++) {
        struct step retyping = rest.steps[i] = alteration->steps[i];
        if (!rewrites(&retyping))
            continue;
        retyping.renames = retyping.changes_null = rest.steps[i].stops_generating = false;
        rest.steps[i].type = NULL;
        struct alteration alone = *alteration;
        alone.steps = &retyping;
        alone.count = 1;
        postgresql_alter_columns(plan, &alone, &style);
    }
    for (size_t i = 0; i < indexes.count; i++)
        plan_add(plan, "%s", indexes.items[i]);
    string_list_free(&indexes);
    postgresql_alter_columns(plan, &rest, &style);

    if (key)
        replace_key(plan, alteration, key_name, key);
    if ((hides || was_hidden) && (key || (has_key && !hides)))
        plan_add(plan, "ALTER TABLE %s DROP COLUMN " HIDDEN_KEY, alteration->table);
}
