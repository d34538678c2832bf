/* Makes and drops tables. */
#include "internal.h"
#include "model/rules/rules.h"
#include "model/selection.h"
#include "sql/names.h"
#include "walfmt/crc.h"

void
plan_schema(struct plan *plan, const char *schema)
{
    /* Even IF NOT EXISTS needs the right to make schemas. */
    if (plan->dialect->has_schemas && (plan->db || !same(schema, "public")) &&
        ask_target(plan, 1, plan->dialect->schema_sql, PG_PARAMS(schema)).count == 0)
        plan_add(plan, "CREATE SCHEMA IF NOT EXISTS %s", plan_name(plan, schema));
}

bool
is_selected(const struct plan *plan, const struct ancestor *names, size_t count)
{
    /* To the selection, one kind of ancestor is as good as the other. */
    struct table_def table = {.schema = names[count - 1].schema,
                              .name = names[count - 1].name,
                              .inherited = (struct ancestor *)names,
                              .inherited_count = count - 1};
    return !plan->settings || selection_takes(plan->settings, &table);
}

bool
is_selected_on_source(struct plan *plan, const char *schema, const char *name)
{
    static const char sql[] =
        "WITH RECURSIVE up(oid) AS (SELECT inhparent FROM pg_inherits JOIN pg_class c"
        "  ON c.oid = inhrelid JOIN pg_namespace n ON n.oid = relnamespace"
        "  WHERE nspname = $1 AND relname = $2"
        " UNION SELECT inhparent FROM up JOIN pg_inherits ON inhrelid = up.oid)"
        " SELECT nspname, relname FROM up JOIN pg_class c ON c.oid = up.oid"
        " JOIN pg_namespace n ON n.oid = relnamespace";
    struct answer above = {0};
    if (plan->settings && !selection_takes_all(plan->settings))
        above = ask_source(plan, sql, PG_PARAMS(schema, name));
    struct ancestor *names = plan_keep(plan, wc_alloc((above.count + 1) * sizeof *names));
    for (size_t i = 0; i < above.count; i++)
        names[i] =
            (struct ancestor){.schema = (char *)above.rows[i][0], .name = (char *)above.rows[i][1]};
    names[above.count] = (struct ancestor){.schema = (char *)schema, .name = (char *)name};
    return is_selected(plan, names, above.count + 1);
}

/* Where schemas are left out or merged, or by --rename, two tables may have one name. */
void
refuse_namesake(struct plan *plan, const struct table_def *table, bool is_new)
{
    static const char sql[] =
        "SELECT nspname, relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace"
        " WHERE $1::name IN ('', relname) AND c.oid <> $2::oid"
        " AND (c.oid < $2::oid OR NOT $3::bool)"
        " AND c.oid >= 16384 AND relkind IN ('r', 'm') AND relpersistence <> 't'";
    bool renames = plan->settings && rules_have(plan->settings->rules, RULE_RENAME);
    if (!plan->db || (!renames && !db_only_schema(plan->db)))
        return;
    struct place place = plan_place_for(plan, table->schema, table->name);
    struct answer others =
        ask_source(plan, sql,
                   PG_PARAMS(renames ? "" : table->name, plan_text(plan, "%u", table->oid),
                             is_new ? "t" : "f"));
    for (size_t i = 0; i < others.count; i++) {
        const char *schema = others.rows[i][0], *name = others.rows[i][1];
        if ((same(schema, table->schema) && same(name, table->name)) ||
            !places_equal(plan->dialect, place, plan_place_for(plan, schema, name)) ||
            !is_selected_on_source(plan, schema, name))
            continue;
        plan_refuse(plan,
                    "the table %s in schema %s goes to the target's %s too; leave one out with "
                    "--exclude-table, or give it a name of its own with --rename",
                    same(name, table->name) ? "of that name" : plan_name(plan, name),
                    plan_name(plan, schema), plan_table_for(plan, table));
    }
}

static bool
is_in_primary(const struct table_def *table, size_t index)
{
    for (size_t i = 0; i < table->primary_count; i++)
        if (table->primary[i] == index)
            return true;
    return false;
}

/* Under these replica identities, a primary key that does not identify rows must be deferrable. */
static bool
has_deferrable_primary(const struct table_def *table)
{
    return table->primary_count > 0 && !table->key_is_unique && table->oid != 0 &&
           (table->identity == IDENTITY_DEFAULT || table->identity == IDENTITY_FULL);
}

const char *
primary_key_clause(struct plan *plan, const struct table_def *table)
{
    bool defers = has_deferrable_primary(table);
    if (table->primary_count == 0 || (defers && !plan->dialect->defers_constraints))
        return NULL;
    return plan_text(plan, "PRIMARY KEY (%s)%s",
                     plan_names(plan, table, table->primary, table->primary_count),
                     defers ? " DEFERRABLE INITIALLY DEFERRED" : "");
}

const char *
plan_known_type(struct plan *plan, const char *type)
{
    return plan->db ? plan_keep(plan, db_known_type(plan->db, type)) : type;
}

const char *
column_type(struct plan *plan, const struct table_def *table, const struct column_def *column)
{
    static const char sql[] =
        "SELECT substring(format_type(oid, $2::int) FROM '\\([^\"]*$') FROM pg_type"
        " WHERE oid = $1::oid";
    /* Only an extension's own code can spell its modifiers. */
    if (column->typmod >= 0 && plan->dialect->keeps_source_types) {
        struct answer spelled = ask_source(plan, sql,
                                           PG_PARAMS(plan_text(plan, "%u", column->type_oid),
                                                     plan_text(plan, "%d", column->typmod)));
        size_t len = strlen(column->type);
        if (spelled.count > 0 && *spelled.rows[0][0])
            return plan_text(plan, "%.*s%s", (int)(column->type[len - 1] == ']' ? len - 2 : len),
                             column->type, spelled.rows[0][0]);
    }
    bool in_key =
        is_in_primary(table, (size_t)(column - table->columns)) && !has_deferrable_primary(table);
    const struct ddl_dialect *ddl = plan->dialect->ddl;
    if (!in_key && ddl->overflows_row && ddl->overflows_row(table, column))
        return plan->dialect->long_text_type;
    struct wc_buf type = {0};
    dialect_put_type(plan->dialect, column, in_key ? table->primary_count : 0, &type);
    return plan_known_type(plan, plan_keep(plan, wc_buf_text(&type)));
}

const char *
key_index_statement(struct plan *plan, const struct table_def *table)
{
    const struct ddl_dialect *ddl = plan->dialect->ddl;
    bool is_primary = table->key_count == table->primary_count;
    const char *names = NULL;
    for (size_t i = 0; i < table->key_count; i++) {
        const struct column_def *column = &table->columns[table->key[i]];
        const char *name = plan_name(plan, column->name);
        if (ddl->index_part)
            name = ddl->index_part(plan, name, column_type(plan, table, column));
        names = plan_join(plan, names, name);
        is_primary &= is_in_primary(table, table->key[i]);
    }
    if (!table->key_is_unique || !names || is_primary)
        return NULL;
    /* Not unique, so that it rejects nothing once the source has dropped its own. */
    const char *about = plan_text(plan, "%u %s %s", table->oid, plan_table_for(plan, table), names);
    return plan_text(plan, "CREATE INDEX %swalcap_key_%08x ON %s (%s)",
                     ddl->lacks_index_if_not_exists ? "" : "IF NOT EXISTS ",
                     wf_crc(0, wc_bytes_of(about)), plan_table_for(plan, table), names);
}

static const char LEFT_OUT_SQL[] =
    "SELECT what || ' ' || string_agg(quote_ident(name), ', ' ORDER BY name) FROM ("
    " SELECT 1 AS place, 'indexes' AS what, relname::text AS name FROM pg_index"
    "  JOIN pg_class c ON c.oid = indexrelid WHERE indrelid = $1::oid AND NOT indisprimary"
    " UNION ALL SELECT 2, CASE contype WHEN 'f' THEN 'foreign keys' ELSE 'checks' END, conname"
    "  FROM pg_constraint WHERE contype IN ('f', 'c') AND (conrelid = $1::oid OR contypid IN"
    "   (SELECT atttypid FROM pg_attribute WHERE attrelid = $1::oid AND atttypid > 0))"
    " UNION ALL SELECT 3, CASE WHEN to_jsonb(a) ->> 'attgenerated' = 'v' THEN 'virtual columns'"
    "   WHEN to_jsonb(a) ->> 'attgenerated' = 's' THEN 'the expressions of'"
    "   WHEN atthasdef THEN 'the defaults of' ELSE 'the identity of' END, attname"
    "  FROM pg_attribute a WHERE attrelid = $1::oid AND NOT attisdropped"
    "  AND (atthasdef OR to_jsonb(a) ->> 'attidentity' <> '')"
    " UNION ALL SELECT 4, 'the collations of', attname FROM pg_attribute JOIN pg_type t"
    "  ON t.oid = atttypid WHERE attrelid = $1::oid AND attcollation <> typcollation"
    " UNION ALL SELECT 5, 'triggers', tgname FROM pg_trigger"
    "  WHERE tgrelid = $1::oid AND NOT tgisinternal"
    " UNION ALL SELECT 6, 'inheritance from', relname FROM pg_inherits JOIN pg_class c"
    "  ON c.oid = inhparent WHERE inhrelid = $1::oid AND relkind = 'r'"
    ") AS found GROUP BY place, what ORDER BY place, what";

/* A source that is down need not hold up the table for the sake of this list. */
static void
note_what_is_left_out(struct plan *plan, const struct table_def *table)
{
    if (plan->status != WC_OK)
        return;
    if (brings_the_rest(plan)) {
        plan_add_to(plan, &plan->notes, "created %s on the target", plan_log_name(plan, table));
        return;
    }
    struct answer found =
        ask_source(plan, LEFT_OUT_SQL, PG_PARAMS(plan_text(plan, "%u", table->oid)));
    bool is_known = has_source(plan) && plan->status == WC_OK;
    plan->status = WC_OK;
    const char *list = is_known ? NULL : "any indexes, foreign keys and defaults";
    if (table->primary_count > 0 && !primary_key_clause(plan, table))
        list = "its deferrable primary key";
    for (size_t i = 0; i < found.count; i++)
        list = list ? plan_text(plan, "%s; %s", list, found.rows[i][0]) : found.rows[i][0];
    plan_add_to(plan, &plan->notes, "created %s on the target%s%s", plan_log_name(plan, table),
                list ? ", leaving out " : "", list ? list : "");
}

static char
relation_kind(struct plan *plan, const struct table_def *table)
{
    const struct ddl_dialect *ddl = plan->dialect->ddl;
    return ddl->relation_kind ? ddl->relation_kind(plan, table) : '\0';
}

const char *
column_list(struct plan *plan, const struct table_def *table, const struct answer *nullable)
{
    const char *list = NULL;
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column_def *column = &table->columns[i];
        bool not_null = column->not_null && !(nullable && answer_has(nullable, column->name));
        list = plan_join(plan, list,
                         plan_text(plan, "%s %s%s", plan_name(plan, column->name),
                                   column_type(plan, table, column), not_null ? " NOT NULL" : ""));
    }
    return list ? list : "";
}

/*
 * fetch and mylogical take a prepared table in another case for MySQL's, as they know all of the
 * source's names. A reader of Kafka cannot tell whether the source has both.
 */
static void
refuse_twin_in_case(struct plan *plan, const struct table_def *table)
{
    static const char sql[] =
        "SELECT relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace"
        " WHERE nspname = $1 AND relkind IN ('r', 'p') AND relname <> $2::text"
        " AND lower(relname::text COLLATE \"default\") = lower($2::text)";
    if (!plan->db || !plan->dialect->uses_libpq || !plan->settings ||
        !plan->settings->source_traits.stages_changes || table->column_count == 0 ||
        !table->columns->native_type)
        return;
    struct place place = plan_place_for(plan, table->schema, table->name);
    struct answer twins = ask_target(plan, 1, sql, PG_PARAMS(place.schema, place.name));
    if (twins.count > 0 && !db_is_alias(plan->db, place.schema, twins.rows[0][0]))
        plan_refuse(plan,
                    "the target's table %s may be meant for it; if so, add --rename '%s=%s' before "
                    "any other, and if not, a --rename to a name of its own",
                    plan_table(plan, place.schema, twins.rows[0][0]), table->name,
                    twins.rows[0][0]);
}

void
plan_creation(struct plan *plan, const struct table_def *table, bool may_exist)
{
    const struct ddl_dialect *ddl = plan->dialect->ddl;
    const char *quoted = plan_table_for(plan, table);
    table = plan_with_target_names(plan, table, NULL);
    if (relation_kind(plan, table) == 'm')
        plan_refuse(
            plan,
            "the target has %s as a materialized view, which takes no rows; leave it out "
            "with --exclude-table and refresh it there, or, for walcap to keep it as a table, "
            "run on the target: DROP MATERIALIZED VIEW %s;",
            plan_log_name(plan, table), quoted);
    if (table->column_count == 0 && ddl->needs_a_column) {
        plan_add_to(plan, &plan->notes, "%s has no columns, so %s gets it only with its first",
                    plan_log_name(plan, table), plan->dialect->name);
        return;
    }
    refuse_twin_in_case(plan, table);
    plan_schema(plan, plan_place_for(plan, table->schema, table->name).schema);
    if (ddl->follow_types)
        ddl->follow_types(plan, NULL, table);
    if (!plan_partition(plan, table)) {
        const char *primary = primary_key_clause(plan, table);
        const char *parts = column_list(plan, table, NULL);
        plan_add(plan, "CREATE TABLE %s%s (%s%s%s)%s", may_exist ? "IF NOT EXISTS " : "", quoted,
                 parts, primary ? ", " : "", primary ? primary : "",
                 clause_or_none(ddl->table_options));
    }
    const char *index = key_index_statement(plan, table);
    if (index && !(may_exist && ddl->lacks_index_if_not_exists))
        plan_add(plan, "%s", index);
    note_what_is_left_out(plan, table);
}

void
plan_drop(struct plan *plan, const struct table_def *table)
{
    const struct table_def *target = target_table_for(plan, table->schema, table->name);
    char kind = relation_kind(plan, table);
    if (plan->db && !target && kind != 'm')
        return;
    if (kind == 'p') {
        plan_refuse(plan,
                    "the target has %s as a partitioned table, whose partitions would go with it; "
                    "if they may, run on the target: DROP TABLE %s;",
                    plan_log_name(plan, table), plan_table_for(plan, table));
    }
    if (target && plan->dialect->ddl->drop_referrers)
        plan->dialect->ddl->drop_referrers(plan, target);
    plan_add(plan, "DROP %s %s",
             kind == 'm' ? "MATERIALIZED VIEW"
             : plan->db  ? "TABLE"
                         : "TABLE IF EXISTS",
             plan_table_for(plan, table));
}

void
plan_move(struct plan *plan, const char *kind, const char *schema, const char *name,
          const char *new_schema, const char *new_name)
{
    /* Its new name may be taken in its old schema, and the other way round. */
    const char *middle = same(schema, new_schema) ? new_name
                         : same(name, new_name)
                             ? name
                             : plan_text(plan, "walcap_%08x", wf_crc(0, wc_bytes_of(name)));
    if (!same(name, middle))
        plan_add(plan, "ALTER %s %s RENAME TO %s", kind, plan_table(plan, schema, name),
                 plan_name(plan, middle));
    if (!same(schema, new_schema))
        plan_add(plan, "ALTER %s %s SET SCHEMA %s", kind, plan_table(plan, schema, middle),
                 plan_name(plan, new_schema));
    if (!same(middle, new_name))
        plan_add(plan, "ALTER %s %s RENAME TO %s", kind, plan_table(plan, new_schema, middle),
                 plan_name(plan, new_name));
}

void
plan_table_move(struct plan *plan, struct place from, struct place to)
{
    if (!same(from.schema, to.schema)) {
        plan_schema(plan, to.schema);
        if (plan->dialect->ddl->rename_clashing_parts)
            plan->dialect->ddl->rename_clashing_parts(plan, from, to.schema);
    }
    plan_move(plan, "TABLE", from.schema, from.name, to.schema, to.name);
}
