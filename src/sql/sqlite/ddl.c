/* The DDL of SQLite, which makes a table anew to change a type, a NOT NULL or a key. */
#include <ctype.h>
#include <inttypes.h>

#include "base/text.h"
#include "dialect.h"
#include "sql/ddl/internal.h"
#include "sql/ddl/sequences.h"
#include "sql/names.h"

/* The first of the words that is outside quotes in sql; else NULL. */
static const char *
find_word(const char *sql, const char *const *words, size_t count)
{
    while (*sql) {
        const char *close =
            strchr("'\"`[", *sql) ? strchr(sql + 1, *sql == '[' ? ']' : *sql) : NULL;
        size_t len = 0;
        while (isalnum((unsigned char)sql[len]) || sql[len] == '_')
            len++;
        for (size_t i = 0; i < count; i++)
            if (strlen(words[i]) == len && strncasecmp(sql, words[i], len) == 0)
                return words[i];
        sql = close ? close + 1 : sql + WC_MAX(len, 1);
    }
    return NULL;
}

/* What the table has that the pragmas do not tell, so that walcap cannot make it again. */
static const char *
own_feature(struct plan *plan, const struct table_def *target)
{
    static const char sql[] =
        "SELECT sql FROM sqlite_master WHERE type = 'table' AND name = $1 COLLATE NOCASE";
    static const char *const words[] = {"CHECK",         "UNIQUE",   "REFERENCES", "COLLATE", "AS",
                                        "AUTOINCREMENT", "CONFLICT", "STRICT",     "ROWID"};
    struct answer table = ask_target(plan, 1, sql, PG_PARAMS(target->name));
    return table.count > 0 ? find_word(table.rows[0][0], words, ARRAY_LEN(words)) : NULL;
}

static bool
is_dropped(const struct step *step)
{
    return step->target && !step->after;
}

static const struct step *
step_for(const struct alteration *alteration, const struct column_def *column)
{
    for (size_t i = 0; i < alteration->count; i++)
        if (alteration->steps[i].target == column)
            return &alteration->steps[i];
    return NULL;
}

static const char *
new_name(const struct alteration *alteration, const struct column_def *column)
{
    const struct step *step = step_for(alteration, column);
    return step && step->after ? step->after->name : column->name;
}

static const char *
redefine(struct plan *plan, const struct alteration *alteration, const struct column_def *column)
{
    static const char sql[] = "SELECT type, dflt_value FROM pragma_table_xinfo($1) WHERE name = $2";
    const struct step *step = step_for(alteration, column);
    struct answer kept =
        ask_target(plan, 2, sql, PG_PARAMS(alteration->target->name, column->name));
    bool retypes = step && step->type;
    const char *type = retypes          ? step->type
                       : kept.count > 0 ? kept.rows[0][0]
                                        : column_type(plan, alteration->target, column);
    bool not_null = step && step->changes_null ? step->after->not_null : column->not_null;
    return plan_text(plan, "%s %s%s%s", plan_name(plan, new_name(alteration, column)), type,
                     not_null ? " NOT NULL" : "",
                     kept.count > 0 && *kept.rows[0][1] && !retypes
                         ? plan_text(plan, " DEFAULT (%s)", kept.rows[0][1])
                         : "");
}

/* An index goes with any of its columns, as on the source. */
static void
drop_indexes(struct plan *plan, const struct alteration *alteration, struct string_list *dropped)
{
    static const char sql[] =
        "SELECT l.name FROM pragma_index_list($1) l, pragma_index_info(l.name) c"
        " WHERE l.origin = 'c' AND (c.name = $2 OR l.name GLOB '" CASCADE_INDEX_PREFIX "*')";
    for (size_t i = 0; i < alteration->count; i++) {
        if (!is_dropped(&alteration->steps[i]))
            continue;
        struct answer indexes = ask_target(
            plan, 1, sql, PG_PARAMS(alteration->target->name, alteration->steps[i].target->name));
        for (size_t at = 0; at < indexes.count; at++) {
            plan_add(plan, "DROP INDEX %s", plan_name(plan, indexes.rows[at][0]));
            string_list_add(dropped, indexes.rows[at][0]);
        }
    }
}

static const char *
primary_clause(struct plan *plan, const struct alteration *alteration)
{
    const struct table_def *target = alteration->target;
    if (alteration->drops_primary || alteration->new_primary)
        return alteration->new_primary;
    if (!plan->db)
        return primary_key_clause(plan, alteration->change->after);
    const char *names = NULL;
    for (size_t i = 0; i < target->primary_count; i++)
        names =
            plan_join(plan, names,
                      plan_name(plan, new_name(alteration, &target->columns[target->primary[i]])));
    return names ? plan_text(plan, "PRIMARY KEY (%s)", names) : NULL;
}

/* A number that becomes text gets the places that the source prints. */
static const char *
kept_value(struct plan *plan, const struct step *step, const struct column_def *column)
{
    const char *name = plan_name(plan, column->name);
    if (!step || !step->type || !same(step->type, "TEXT") || column->family != FAMILY_NUMERIC ||
        step->before->family != FAMILY_NUMERIC || step->before->scale <= 0)
        return name;
    return plan_text(plan,
                     "CASE WHEN typeof(%1$s) IN ('integer', 'real') THEN printf('%%.%2$df', %1$s)"
                     " ELSE %1$s END",
                     name, step->before->scale);
}

static void
remake(struct plan *plan, const struct alteration *alteration, bool renames,
       const struct string_list *dropped)
{
    static const char sql[] =
        "SELECT name, sql FROM sqlite_master WHERE tbl_name = $1 COLLATE NOCASE"
        " AND type IN ('index', 'trigger') AND sql IS NOT NULL";
    const struct table_def *target = alteration->target;
    const char *parts = NULL, *from = NULL, *to = NULL;
    for (size_t i = 0; i < target->column_count; i++) {
        const struct column_def *column = &target->columns[i];
        const struct step *step = step_for(alteration, column);
        if (step && !step->after)
            continue;
        parts = plan_join(plan, parts, redefine(plan, alteration, column));
        from = plan_join(plan, from, kept_value(plan, step, column));
        to = plan_join(plan, to, plan_name(plan, new_name(alteration, column)));
    }
    for (size_t i = 0; i < alteration->count; i++)
        if (!alteration->steps[i].target)
            parts = plan_join(plan, parts, added_column(plan, &alteration->steps[i]));
    const char *primary = primary_clause(plan, alteration);
    plan_add(plan, "CREATE TABLE walcap_remade (%s)",
             primary ? plan_join(plan, parts, primary)
             : parts ? parts
                     : "");
    plan_add(plan, "INSERT INTO walcap_remade (%s) SELECT %s FROM %s", to ? to : "rowid",
             from ? from : "rowid", alteration->table);
    plan_add(plan, "DROP TABLE %s", alteration->table);
    /* Else a view of the table that is gone for the moment would be an error. */
    plan_add(plan, "PRAGMA legacy_alter_table = ON");
    plan_add(plan, "ALTER TABLE walcap_remade RENAME TO %s", alteration->table);
    plan_add(plan, "PRAGMA legacy_alter_table = OFF");

    const char *feature = own_feature(plan, target);
    struct answer extras = ask_target(plan, 2, sql, PG_PARAMS(target->name));
    for (size_t i = 0; i < extras.count; i++) {
        bool is_own = has_prefix(extras.rows[i][0], "walcap_key_");
        if (string_list_has(dropped, extras.rows[i][0]) || is_own)
            continue;
        plan_add(plan, "%s", extras.rows[i][1]);
        feature =
            renames && !feature ? "indexes or triggers, under the columns' new names" : feature;
    }
    const char *index = key_index_statement(plan, alteration->change->after);
    if (index)
        plan_add_to(plan, &plan->tidying, "%s", index);
    if (feature)
        plan->manual_reason =
            plan_text(plan,
                      "SQLite must make the table anew, and walcap cannot repeat all "
                      "that it has (%s), so add that",
                      feature);
}

static void
alter_in_place(struct plan *plan, const struct alteration *alteration)
{
    const char *alter = plan_text(plan, "ALTER TABLE %s", alteration->table);
    for (size_t i = 0; i < alteration->count; i++) {
        const struct step *step = &alteration->steps[i];
        if (is_dropped(step))
            plan_add(plan, "%s DROP COLUMN %s", alter, plan_name(plan, step->target->name));
        else if (step->target && step->renames)
            plan_add(plan, "%s RENAME COLUMN %s TO %s", alter, plan_name(plan, step->target->name),
                     takes_name_of_other(alteration, step) ? plan_text(plan, "walcap_%zu", i)
                                                           : plan_name(plan, step->after->name));
    }
    for (size_t i = 0; i < alteration->count; i++) {
        const struct step *step = &alteration->steps[i];
        if (step->renames && takes_name_of_other(alteration, step))
            plan_add(plan, "%s RENAME COLUMN walcap_%zu TO %s", alter, i,
                     plan_name(plan, step->after->name));
    }
    for (size_t i = 0; i < alteration->count; i++)
        if (!alteration->steps[i].target)
            plan_add(plan, "%s ADD COLUMN %s", alter, added_column(plan, &alteration->steps[i]));
}

/* Between timestamp and timestamptz the source rewrites no row, but the text gains or loses +00. */
static void
reprint_timestamps(struct plan *plan, const struct alteration *alteration, const struct step *step)
{
    if (!step->before || !step->after || !step->target || alteration->change->flags & CHANGE_RELOAD)
        return;
    bool gains =
        step->before->family == FAMILY_TIMESTAMP && step->after->family == FAMILY_TIMESTAMPTZ;
    bool loses =
        step->before->family == FAMILY_TIMESTAMPTZ && step->after->family == FAMILY_TIMESTAMP;
    const char *name = plan_name(plan, step->target->name);
    const char *stale =
        plan_text(plan, "%s LIKE '%%:%%' AND %s %sLIKE '%%+00%%'", name, name, gains ? "NOT " : "");
    if ((gains || loses) && (!plan->db || target_has_row(plan, alteration->table, stale)))
        plan_add(plan,
                 gains ? "UPDATE %s SET %s = replace(%s || '+00', ' BC+00', '+00 BC') WHERE %s"
                       : "UPDATE %s SET %s = replace(%s, '+00', '') WHERE %s",
                 alteration->table, name, name, stale);
}

static void
alter_table(struct plan *plan, const struct alteration *alteration)
{
    bool remakes = alteration->drops_primary || alteration->new_primary;
    bool renames = false;
    size_t staying = alteration->target->column_count;
    for (size_t i = 0; i < alteration->count; i++) {
        const struct step *step = &alteration->steps[i];
        remakes |= (step->target && step->type) || step->changes_null || step->stops_generating;
        renames |= step->renames;
        reprint_timestamps(plan, alteration, step);
        staying -= !step->after;
    }
    struct string_list dropped = {0};
    drop_indexes(plan, alteration, &dropped);
    if (remakes || staying == 0)
        remake(plan, alteration, renames, &dropped);
    else
        alter_in_place(plan, alteration);
    string_list_free(&dropped);
}

/* To SQLite the new name is taken by the table itself, so it goes by way of another. */
static void
change_case(struct plan *plan, const char *from, const char *to, const char *name)
{
    if (target_has_row(plan, "sqlite_master",
                       plan_text(plan, "name = %s", plan_string(plan, name))))
        return;
    plan_add(plan, "ALTER TABLE %s RENAME TO walcap_renamed", from);
    plan_add(plan, "ALTER TABLE walcap_renamed RENAME TO %s", to);
}

static struct answer
list_counters(struct plan *plan)
{
    static const char sql[] =
        "SELECT m.name, c.name, coalesce((SELECT seq FROM sqlite_sequence s WHERE s.name = "
        "m.name), 0)"
        " FROM sqlite_master m, pragma_table_info(m.name) c"
        " WHERE m.type = 'table' AND m.sql LIKE '%AUTOINCREMENT%' AND c.pk = 1";
    bool counts = target_has_row(plan, "sqlite_master", "name = 'sqlite_sequence'");
    return counts ? ask_target(plan, COUNTER_WIDTH, sql, NULL) : (struct answer){0};
}

static void
move_counter(struct plan *plan, const char *table, int64_t last)
{
    ask_target(plan, 0,
               "INSERT INTO sqlite_sequence SELECT $1, 0 WHERE $1 NOT IN (SELECT name FROM "
               "sqlite_sequence)",
               PG_PARAMS(table));
    ask_target(plan, 0, "UPDATE sqlite_sequence SET seq = CAST($2 AS INTEGER) WHERE name = $1",
               PG_PARAMS(table, plan_text(plan, "%" PRId64, last)));
}

static void
set_counter(struct sequence_setter *setter, const char *const *row)
{
    counter_set(setter, row, move_counter);
}

/* It has no triggers_sql, since walcap's sessions turn off both triggers and cascades. */
const struct ddl_dialect sqlite_ddl = {
    .alter = alter_table,
    .has_type = has_native_type,
    .list_sequences = list_counters,
    .set_sequence = set_counter,
    .exact_text_type = "text",
    .find_function = "instr",
    .needs_a_column = true,
    .long_default_is_expression = true, /* a string may be spelled as a cast */
    .keeps_decimals_as_text = true,
    .change_case = change_case,
    .objects = &sqlite_objects,
};
