/* The indexes, foreign keys, defaults and sequences of CockroachDB. */
#include "sql/ddl/objects.h"

#include "ddl.h"

static const char *
add(struct plan *plan, const struct table_object *object)
{
    const char *table = object_table(plan, object);
    const char *value = object->value;
    if (object->kind == OBJECT_INDEX) {
        object_add_index(plan, object);
        return NULL;
    }
    if (object->kind == OBJECT_FOREIGN_KEY) {
        if (object->is_deferred)
            return "CockroachDB defers no constraint, and walcap's rows may come in an order that "
                   "needs it";
        plan_add(plan, "ALTER TABLE %s ADD CONSTRAINT %s %s", table, plan_name(plan, object->name),
                 object_references(plan, object));
        return NULL;
    }
    if (object->kind == OBJECT_COUNTER) {
        const char *sequence = plan_table(
            plan, object->schema, plan_text(plan, "%s_%s_seq", object->table, object->columns[0]));
        plan_add(plan, "CREATE SEQUENCE IF NOT EXISTS %s", sequence);
        value = plan_text(plan, "nextval(%s)", plan_string(plan, sequence));
    }
    plan_add(plan, "ALTER TABLE %s ALTER COLUMN %s SET DEFAULT %s", table,
             plan_name(plan, object->columns[0]), value);
    return NULL;
}

static void
drop(struct plan *plan, const struct table_object *object)
{
    const char *table = object_table(plan, object);
    if (object->kind == OBJECT_INDEX)
        plan_add(plan, "DROP INDEX %s@%s CASCADE", table, plan_name(plan, object->name));
    else if (object->kind == OBJECT_FOREIGN_KEY)
        plan_add(plan, "ALTER TABLE %s DROP CONSTRAINT %s", table, plan_name(plan, object->name));
    else
        plan_add(plan, "ALTER TABLE %s ALTER COLUMN %s DROP DEFAULT", table,
                 plan_name(plan, object->columns[0]));
}

#define TABLES_SQL                                                                                 \
    " FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace AND nspname NOT IN"            \
    " ('pg_catalog', 'information_schema', 'crdb_internal', 'pg_extension', 'pg_toast')"

const struct object_dialect cockroachdb_objects = {
    .list_sql =
        {"SELECT CASE relkind WHEN 'v' THEN 'view' ELSE 'table' END, nspname, relname, '', '', '', "
         "'', ''" TABLES_SQL " WHERE relkind IN ('r', 'p', 'v')",
         "SELECT 'index', nspname, c.relname, i.relname, attname, CASE WHEN indisunique THEN 'U' "
         "ELSE 'N' END"
         " || CASE WHEN (indoption::int2[])[array_lower(indoption::int2[], 1) + place - 1] & 1 = 1 "
         "THEN 'D' ELSE 'A' END,"
         " '', ''" TABLES_SQL " JOIN pg_index ON indrelid = c.oid AND NOT indisprimary"
         " JOIN pg_class i ON i.oid = indexrelid CROSS JOIN LATERAL unnest(indkey::int2[]) WITH "
         "ORDINALITY AS k(number, place)"
         " JOIN pg_attribute ON attrelid = c.oid AND attnum = number ORDER BY indexrelid, place",
         "SELECT 'foreign key', nspname, c.relname, conname, a.attname, confdeltype::text || "
         "confupdtype::text,"
         " p.relname, b.attname" TABLES_SQL
         " JOIN pg_constraint k ON conrelid = c.oid AND contype = 'f'"
         " JOIN pg_class p ON p.oid = confrelid CROSS JOIN LATERAL generate_subscripts(conkey, 1) "
         "AS s(place)"
         " JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = conkey[place]"
         " JOIN pg_attribute b ON b.attrelid = p.oid AND b.attnum = confkey[place] ORDER BY k.oid, "
         "place",
         "SELECT CASE WHEN is_identity = 'YES' OR column_default LIKE 'nextval(%' OR "
         "column_default LIKE '%unique_rowid()'"
         " THEN 'counter' ELSE 'default' END, table_schema, table_name, column_name, column_name, "
         "column_default, '', ''"
         " FROM information_schema.columns WHERE (column_default IS NOT NULL OR is_identity = "
         "'YES')"
         " AND column_name NOT IN ('rowid', '" HIDDEN_KEY "')"},
    .add = add,
    .drop = drop,
    .now = "localtimestamp",
    .now_with_zone = "now()",
    .today = "current_date",
    .random_uuid = "gen_random_uuid()",
};
