/* The DDL of MySQL and MariaDB. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/text.h"
#include "dialect.h"
#include "sql/ddl/internal.h"
#include "sql/ddl/sequences.h"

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
    bool is_mariadb = mysql_is_mariadb(plan->dialect);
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
const char *
mysql_redefine(struct plan *plan, const struct table_def *target, const struct column_def *column,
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
    if (*kept[KEPT_COLLATION] && (type == kept[KEPT_TYPE] || has_prefix(type, "ENUM(")))
        type = plan_text(plan, "%s COLLATE %s", type, kept[KEPT_COLLATION]);
    bool counts = strstr(kept[KEPT_EXTRA], "auto_increment") && strcasestr(type, "int");
    return plan_text(plan, "%s%s%s%s%s%s", type, null,
                     keeps_default ? default_clause(plan, kept, type) : "",
                     counts ? " AUTO_INCREMENT" : "", *kept[KEPT_COMMENT] ? " COMMENT " : "",
                     *kept[KEPT_COMMENT] ? plan_string(plan, kept[KEPT_COMMENT]) : "");
}

/* Before a reload a type may get narrower, and the server refuses a default that does not fit. */
static bool
default_fits(struct plan *plan, const struct alteration *alteration, const struct step *step)
{
    static const char sql[] =
        "SELECT TRIM(BOTH '''' FROM column_default) FROM information_schema.columns"
        " WHERE table_schema = DATABASE() AND table_name = $1 AND column_name = $2"
        " AND column_default NOT LIKE 'current\\_timestamp%'";
    if (step->before->family != step->after->family)
        return false;
    if (!(alteration->change->flags & CHANGE_RELOAD) || !step->after->native_type)
        return true;
    struct answer found =
        ask_target(plan, 1, sql, PG_PARAMS(alteration->target->name, step->target->name));
    /* Only the server checks an integer's range, which is its family's for these three. */
    if (found.count > 0 && step->after->family >= FAMILY_INT2 && step->after->family <= FAMILY_INT8)
        return strtoull(found.rows[0][0], NULL, 10) <= INT8_MAX ||
               same(step->after->native_type, "smallint") ||
               same(step->after->native_type, "int") || same(step->after->native_type, "bigint");
    struct column_def text = {
        .type = "text", .family = FAMILY_TEXT, .precision = -1, .base.name = "text"};
    struct wc_buf literal = {0};
    struct wc_error why;
    bool fits =
        found.count == 0 ||
        dialect_put_value(plan->dialect, step->after->family == FAMILY_TEXT ? &text : step->target,
                          step->after, wc_bytes_of(found.rows[0][0]), &literal, &why) == WC_OK;
    wc_buf_free(&literal);
    return fits;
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
            mysql_redefine(plan, alteration->target, step->target, step->type,
                           step->changes_null ? step->after->not_null : step->target->not_null,
                           !step->type || default_fits(plan, alteration, step)));
    return step->renames
               ? plan_text(plan, "RENAME COLUMN %s TO %s", name, plan_name(plan, step->after->name))
               : NULL;
}

/* In one statement, so that a kill leaves all of it or none. */
static void
alter_table(struct plan *plan, const struct alteration *alteration)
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

/* MySQL lists the labels in the column's type. */
static void
add_labels(struct plan *plan, const struct label_column *place, const struct type_def *type)
{
    const char *native = place->column->native_type;
    if (!native || strncasecmp(native, "enum(", strlen("enum(")) != 0)
        return;
    native += strlen("enum(");
    const char *has = plan_text(plan, ",%.*s,", (int)strlen(native) - 1, native);
    const char *lacking = NULL;
    for (size_t i = 0; i < type->member_count; i++) {
        const char *label = plan_string(plan, type->members[i].name);
        if (!strstr(has, plan_text(plan, ",%s,", label)))
            lacking = plan_join(plan, lacking, label);
    }
    if (lacking)
        plan_add(plan, "ALTER TABLE %s MODIFY COLUMN %s %s", place->table, place->name,
                 mysql_redefine(plan, place->target, place->column,
                                plan_text(plan, "ENUM(%s%s)", has + 1, lacking),
                                place->column->not_null, true));
}

/* A long column can be indexed only by its first bytes. */
static const char *
index_part(struct plan *plan, const char *name, const char *type)
{
    enum { PREFIX_LENGTH = 64 };
    return type_is_long(type) ? plan_text(plan, "%s(%d)", name, PREFIX_LENGTH) : name;
}

static bool
ignores_table_case(struct plan *plan)
{
    return target_has_row(plan, "DUAL", "@@lower_case_table_names <> 0");
}

static struct answer
list_counters(struct plan *plan)
{
    static const char sql[] =
        "SELECT c.table_name, column_name, coalesce(auto_increment, 1) - 1 FROM "
        "information_schema.columns c"
        " JOIN information_schema.tables t ON t.table_schema = DATABASE() AND t.table_name = "
        "c.table_name"
        " WHERE c.table_schema = DATABASE() AND extra LIKE '%auto_increment%'";
    /* MySQL would else answer from a cache that is up to a day old. */
    if (!mysql_is_mariadb(plan->dialect))
        ask_target(plan, 0, "SET information_schema_stats_expiry = 0", NULL);
    return ask_target(plan, COUNTER_WIDTH, sql, NULL);
}

static void
move_counter(struct plan *plan, const char *table, int64_t last)
{
    plan_run(plan, plan_text(plan, "ALTER TABLE %s AUTO_INCREMENT = %" PRId64,
                             plan_name(plan, table), last + 1));
}

static void
set_counter(struct sequence_setter *setter, const char *const *row)
{
    counter_set(setter, row, move_counter);
}

/* Cascades are not listed, since walcap's sessions turn them off. */
static const char TRIGGERS_SQL[] =
    "SELECT 'trigger', trigger_name, event_object_table, false FROM information_schema.triggers"
    " WHERE trigger_schema = DATABASE() ORDER BY 3, 2";

const struct ddl_dialect mysql_ddl = {
    .alter = alter_table,
    .has_type = has_native_type,
    .list_sequences = list_counters,
    .set_sequence = set_counter,
    .exact_text_type = "BINARY",
    .find_function = "instr",
    .table_options = " ENGINE=InnoDB",
    .needs_a_column = true,
    .lacks_index_if_not_exists = true,
    .long_default_is_expression = true,
    .overflows_row = mysql_overflows_row,
    .index_part = index_part,
    .objects = &mysql_objects,
    .ignores_table_case = ignores_table_case,
    .add_labels = add_labels,
    .triggers_sql = TRIGGERS_SQL,
};
