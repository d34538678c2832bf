/* ALTER TABLE for MySQL and MariaDB: one statement, so that a kill leaves all of it or none. */
#include "sql/ddl/internal.h"

enum {
    KEPT_TYPE,
    KEPT_COLLATION,
    KEPT_EXTRA,
    KEPT_DEFAULT,
    KEPT_HAS_DEFAULT,
    KEPT_COMMENT,
    KEPT_WIDTH
};

/* MariaDB gives a default as SQL, and MySQL as its bare value unless it is an expression. */
static const char *
default_clause(struct plan *plan, const char *const *kept, const char *type)
{
    const char *value = kept[KEPT_DEFAULT];
    bool is_mariadb = plan_is_for(plan, ENGINE_MARIADB);
    if (!is_true(kept[KEPT_HAS_DEFAULT]) || (is_mariadb && same(value, "NULL")))
        return "";
    if (is_mariadb || strncasecmp(value, "CURRENT_TIMESTAMP", strlen("CURRENT_TIMESTAMP")) == 0)
        return plan_text(plan, " DEFAULT %s", value);
    if (strstr(kept[KEPT_EXTRA], "DEFAULT_GENERATED") || strcasestr(type, "binary") ||
        strncasecmp(type, "bit", 3) == 0)
        return "";
    return plan_text(plan, type_is_long(type) ? " DEFAULT (%s)" : " DEFAULT %s",
                     plan_string(plan, value));
}

/* MODIFY forgets whatever it does not repeat. */
static const char *
redefine(struct plan *plan, const struct table_def *target, const struct column_def *column,
         const char *type, bool not_null, bool keeps_default)
{
    static const char sql[] =
        "SELECT column_type, collation_name, extra, column_default, column_default IS NOT NULL,"
        " column_comment FROM information_schema.columns WHERE table_schema = DATABASE()"
        " AND table_name = $1 AND column_name = $2";
    const char *null = not_null ? " NOT NULL" : "";
    struct answer found = ask_target(plan, KEPT_WIDTH, sql, PG_PARAMS(target->name, column->name));
    if (found.count == 0)
        return plan_text(plan, "%s%s", type ? type : column_type(plan, target, column), null);
    const char *const *kept = found.rows[0];
    if (!type)
        type = kept[KEPT_TYPE];
    if (*kept[KEPT_COLLATION] &&
        (type == kept[KEPT_TYPE] || strncmp(type, "ENUM(", strlen("ENUM(")) == 0))
        type = plan_text(plan, "%s COLLATE %s", type, kept[KEPT_COLLATION]);
    bool counts = strstr(kept[KEPT_EXTRA], "auto_increment") && strcasestr(type, "int");
    return plan_text(plan, "%s%s%s%s%s%s", type, null,
                     keeps_default ? default_clause(plan, kept, type) : "",
                     counts ? " AUTO_INCREMENT" : "", *kept[KEPT_COMMENT] ? " COMMENT " : "",
                     *kept[KEPT_COMMENT] ? plan_string(plan, kept[KEPT_COMMENT]) : "");
}

const char *
mysql_redefine(struct plan *plan, const struct table_def *target, const struct column_def *column,
               const char *type)
{
    return redefine(plan, target, column, type, column->not_null, true);
}

/* NULL if there is nothing to do. */
static const char *
clause_for(struct plan *plan, const struct alteration *alteration, const struct step *step)
{
    if (!step->target)
        return plan_text(plan, "ADD COLUMN %s", added_column(plan, step));
    const char *name = plan_name(plan, step->target->name);
    if (!step->after)
        return plan_text(plan, "DROP COLUMN %s", name);
    if (step->type || step->changes_null || step->stops_generating)
        return plan_text(
            plan, "CHANGE COLUMN %s %s %s", name, plan_name(plan, step->after->name),
            redefine(plan, alteration->target, step->target, step->type,
                     step->changes_null ? step->after->not_null : step->target->not_null,
                     !step->type || step->before->family == step->after->family));
    return step->renames
               ? plan_text(plan, "RENAME COLUMN %s TO %s", name, plan_name(plan, step->after->name))
               : NULL;
}

void
mysql_alter(struct plan *plan, const struct alteration *alteration)
{
    const char *clauses = alteration->drops_primary ? "DROP PRIMARY KEY" : NULL;
    for (size_t i = 0; i < alteration->count; i++) {
        const char *clause = clause_for(plan, alteration, &alteration->steps[i]);
        clauses = clause ? plan_join(plan, clauses, clause) : clauses;
    }
    if (alteration->new_primary)
        clauses = plan_join(plan, clauses, plan_text(plan, "ADD %s", alteration->new_primary));
    if (clauses)
        plan_add(plan, "ALTER TABLE %s %s", alteration->table, clauses);
    for (size_t i = 0; i < alteration->count; i++) {
        const struct step *step = &alteration->steps[i];
        if (!step->target && fill_is_momentary(step))
            plan_add(plan, "ALTER TABLE %s ALTER COLUMN %s %s", alteration->table,
                     plan_name(plan, step->after->name),
                     step->after->not_null ? "DROP DEFAULT" : "SET DEFAULT NULL");
    }
}
