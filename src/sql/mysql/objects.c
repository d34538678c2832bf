/* The indexes, foreign keys, defaults and counters of MySQL and MariaDB. */
#include "sql/ddl/objects.h"

#include "dialect.h"
#include "sql/ddl/internal.h"

static void
set_counting(struct plan *plan, const struct table_object *object, bool counts)
{
    const struct table_def *table = &(struct table_def){.name = (char *)object->table};
    const struct column_def *column = &(struct column_def){.name = (char *)object->columns[0]};
    const char *definition = mysql_redefine(plan, table, column, NULL, true, false);
    const char *word = strstr(definition, " AUTO_INCREMENT");
    plan_add(plan, "ALTER TABLE %s MODIFY COLUMN %s %.*s%s%s", object_table(plan, object),
             plan_name(plan, object->columns[0]),
             word ? (int)(word - definition) : (int)strlen(definition), definition,
             word ? word + strlen(" AUTO_INCREMENT") : "", counts ? " AUTO_INCREMENT" : "");
}

static const char *
add(struct plan *plan, const struct table_object *object)
{
    const char *table = object_table(plan, object);
    if (object->kind == OBJECT_INDEX) {
        object_add_index(plan, object);
    } else if (object->kind == OBJECT_FOREIGN_KEY) {
        if (object->on_delete == 'd' || object->on_update == 'd')
            return "InnoDB has no SET DEFAULT";
        plan_add(plan, "ALTER TABLE %s ADD CONSTRAINT %s %s", table, plan_name(plan, object->name),
                 object_references(plan, object));
    } else if (object->kind == OBJECT_DEFAULT) {
        const struct column_def *column = object_column(object);
        const char *name = plan_name(plan, column->name);
        /* MySQL gives a long column a default only as an expression, and only by MODIFY. */
        if (type_is_long(column->native_type))
            plan_add(plan, "ALTER TABLE %s MODIFY COLUMN %s %s DEFAULT (%s)", table, name,
                     mysql_redefine(plan, &(struct table_def){.name = (char *)object->table},
                                    column, NULL, column->not_null, false),
                     object->value);
        else
            plan_add(plan, "ALTER TABLE %s ALTER COLUMN %s SET DEFAULT %s", table, name,
                     object->value);
    } else if (object_leads_primary_key(object)) {
        set_counting(plan, object, true);
    } else {
        return "AUTO_INCREMENT needs an integer with which the primary key starts";
    }
    return NULL;
}

static void
drop(struct plan *plan, const struct table_object *object)
{
    static const char nullable_sql[] =
        "SELECT 1 FROM information_schema.columns WHERE table_schema = DATABASE()"
        " AND table_name = $1 AND column_name = $2 AND is_nullable = 'YES'";
    /* InnoDB makes an index of a foreign key's name, and would leave it behind. */
    static const char own_index_sql[] =
        "SELECT 1 FROM information_schema.statistics s WHERE table_schema = DATABASE()"
        " AND table_name = $1 AND index_name = $2 AND seq_in_index = 1 AND 1 = (SELECT count(*)"
        " FROM information_schema.key_column_usage k WHERE k.table_schema = DATABASE()"
        " AND k.table_name = s.table_name AND k.column_name = s.column_name"
        " AND referenced_table_name IS NOT NULL)";
    const char *table = object_table(plan, object);
    if (object->kind == OBJECT_COUNTER) {
        set_counting(plan, object, false);
    } else if (object->kind == OBJECT_DEFAULT) {
        /* After DROP DEFAULT, MySQL refuses a row that leaves even a nullable column out. */
        bool is_nullable =
            ask_target(plan, 1, nullable_sql, PG_PARAMS(object->table, object->columns[0])).count >
            0;
        plan_add(plan, "ALTER TABLE %s MODIFY COLUMN %s %s", table,
                 plan_name(plan, object->columns[0]),
                 mysql_redefine(plan, &(struct table_def){.name = (char *)object->table},
                                &(struct column_def){.name = (char *)object->columns[0]}, NULL,
                                !is_nullable, false));
    } else if (object->kind == OBJECT_INDEX) {
        plan_add(plan, "ALTER TABLE %s DROP INDEX %s", table, plan_name(plan, object->name));
    } else {
        const char *name = plan_name(plan, object->name);
        bool has_index =
            ask_target(plan, 1, own_index_sql, PG_PARAMS(object->table, object->name)).count > 0;
        plan_add(plan, "ALTER TABLE %s DROP FOREIGN KEY %s%s", table, name,
                 has_index ? plan_text(plan, ", DROP INDEX %s", name) : "");
    }
}

#define ACTION_SQL(rule)                                                                           \
    "CASE " rule " WHEN 'CASCADE' THEN 'c' WHEN 'SET NULL' THEN 'n' ELSE 'a' END"

const struct object_dialect mysql_objects = {
    .list_sql =
        {"SELECT IF(table_type = 'VIEW', 'view', 'table'), '', table_name, '', '', '', '', ''"
         " FROM information_schema.tables WHERE table_schema = DATABASE()",
         /* A foreign key that finds no index makes one of its own name. */
         "SELECT 'index', '', table_name, index_name, coalesce(column_name, ''),"
         " concat(IF(non_unique, 'N', 'U'), IF(collation = 'D', 'D', 'A')), '', ''"
         " FROM information_schema.statistics WHERE table_schema = DATABASE() AND index_name <> "
         "'PRIMARY'"
         " AND index_name NOT IN (SELECT constraint_name FROM "
         "information_schema.referential_constraints"
         "  WHERE constraint_schema = DATABASE()) ORDER BY BINARY table_name, index_name, "
         "seq_in_index",
         "SELECT 'foreign key', '', k.table_name, k.constraint_name, column_name, "
         "concat(" ACTION_SQL("delete_rule") ", " ACTION_SQL(
             "update_rule") "), k.referenced_table_name, referenced_column_name"
                            " FROM information_schema.key_column_usage k JOIN "
                            "information_schema.referential_constraints r"
                            " ON r.constraint_schema = DATABASE() AND r.constraint_name = "
                            "k.constraint_name"
                            " WHERE k.table_schema = DATABASE() AND k.referenced_table_name IS NOT "
                            "NULL"
                            " ORDER BY k.constraint_name, ordinal_position",
         "SELECT IF(extra LIKE '%auto_increment%', 'counter', 'default'), '', table_name, "
         "column_name,"
         " column_name, coalesce(column_default, ''), '', '' FROM information_schema.columns"
         " WHERE table_schema = DATABASE() AND (extra LIKE '%auto_increment%' OR column_default IS "
         "NOT NULL"
         "  AND (BINARY column_default <> 'NULL' OR version() NOT LIKE '%MariaDB%'))"},
    .add = add,
    .drop = drop,
    .now = "(UTC_TIMESTAMP(6))",
    .now_with_zone = "(UTC_TIMESTAMP(6))",
    .today = "(UTC_DATE())",
    .random_uuid = "(UUID())",
};
