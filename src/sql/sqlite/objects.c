/*
 * The indexes, foreign keys, defaults and counters of SQLite. No ALTER TABLE changes the last
 * three, but none of them changes how rows are stored, so the table's text is edited in place.
 */
#include "sql/ddl/objects.h"

#include "dialect.h"

/*
 * The scratch table tells other connections that the schema has changed, and makes sqlite_sequence.
 * The last statement fails if the new text does not parse.
 */
static void
edit(struct plan *plan, const struct table_object *object, const char *verb, const char *subject,
     const char *text)
{
    plan_add(plan,
             "CREATE TABLE walcap_scratch (id INTEGER PRIMARY KEY AUTOINCREMENT); DROP TABLE "
             "walcap_scratch;"
             " PRAGMA writable_schema = ON; UPDATE sqlite_master SET sql = " SQLITE_EDIT_FUNCTION
             "(sql, '%s', %s, %s)"
             " WHERE type = 'table' AND name = %s COLLATE NOCASE; PRAGMA writable_schema = RESET;"
             " SELECT 1 FROM %s LIMIT 0",
             verb, plan_string(plan, subject), plan_string(plan, text),
             plan_string(plan, object->table), object_table(plan, object));
}

/* A row that is older than its column has no value for it, and reads as the present default. */
static void
set_default(struct plan *plan, const struct table_object *object, const char *old,
            const char *value)
{
    const char *name = plan_name(plan, object->columns[0]);
    plan_add(plan, "UPDATE %1$s SET %2$s = %2$s WHERE %2$s IS (%3$s)", object_table(plan, object),
             name, old);
    edit(plan, object, "default", object->columns[0], value);
}

static const char *
add(struct plan *plan, const struct table_object *object)
{
    if (object->kind == OBJECT_INDEX) {
        object_add_index(plan, object);
    } else if (object->kind == OBJECT_FOREIGN_KEY) {
        edit(plan, object, "add", "",
             plan_text(plan, "%s%s", object_references(plan, object),
                       object->is_deferred ? " DEFERRABLE INITIALLY DEFERRED" : ""));
    } else if (object->kind == OBJECT_DEFAULT) {
        set_default(plan, object, "NULL", object->value);
    } else if (object_leads_primary_key(object) && object->target->primary_count == 1 &&
               strcasecmp(object_column(object)->native_type, "INTEGER") == 0) {
        edit(plan, object, "count", "", "AUTOINCREMENT");
    } else {
        return "AUTOINCREMENT needs an INTEGER that is the whole primary key";
    }
    return NULL;
}

static void
drop(struct plan *plan, const struct table_object *object)
{
    struct table_object bare = *object;
    bare.on_delete = bare.on_update = 'a';
    if (object->kind == OBJECT_INDEX)
        plan_add(plan, "DROP INDEX %s", plan_name(plan, object->name));
    else if (object->kind == OBJECT_FOREIGN_KEY)
        edit(plan, object, "drop", object_references(plan, &bare), "");
    else if (object->kind == OBJECT_DEFAULT)
        set_default(plan, object, object->value, "");
    else
        edit(plan, object, "count", "", "");
}

#define TABLES_SQL " FROM sqlite_master m, "
#define ARE_TABLES_SQL " WHERE m.type = 'table' AND m.name NOT GLOB 'sqlite_*'"
#define ACTION_SQL(rule)                                                                           \
    "CASE " rule                                                                                   \
    " WHEN 'CASCADE' THEN 'c' WHEN 'SET NULL' THEN 'n' WHEN 'SET DEFAULT' THEN 'd' ELSE 'a' END"

const struct object_dialect sqlite_objects = {
    .list_sql =
        {"SELECT type, '', name, '', '', '', '', '' FROM sqlite_master"
         " WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'",
         "SELECT 'index', '', m.name, l.name, c.name, iif(l.\"unique\", 'U', 'N') || iif(c.desc, "
         "'D', 'A'), '', ''" TABLES_SQL
         "pragma_index_list(m.name) l, pragma_index_xinfo(l.name) c" ARE_TABLES_SQL
         " AND l.origin <> 'pk' AND c.key ORDER BY l.name, c.seqno",
         "SELECT 'foreign key', '', m.name, k.id, k.\"from\", " ACTION_SQL(
             "on_delete") " || " ACTION_SQL("on_update") ", k.\"table\", coalesce(k.\"to\", "
                                                         "(SELECT name FROM "
                                                         "pragma_table_info(k.\"table\") WHERE pk "
                                                         "= k.seq + 1))" TABLES_SQL
                                                         "pragma_foreign_key_list(m.name) "
                                                         "k" ARE_TABLES_SQL
                                                         " ORDER BY m.name, k.id, k.seq",
         "SELECT 'default', '', m.name, c.name, c.name, dflt_value, '', ''" TABLES_SQL
         "pragma_table_info(m.name) c" ARE_TABLES_SQL " AND dflt_value IS NOT NULL",
         "SELECT 'counter', '', m.name, c.name, c.name, '', '', ''" TABLES_SQL
         "pragma_table_info(m.name) c" ARE_TABLES_SQL
         " AND c.pk = 1 AND m.sql <> " SQLITE_EDIT_FUNCTION "(m.sql, 'count', '', '')"},
    .add = add,
    .drop = drop,
    .now = "(strftime('%Y-%m-%d %H:%M:%f', 'now'))",
    .now_with_zone = "(strftime('%Y-%m-%d %H:%M:%f', 'now') || '+00')",
    .today = "(date('now'))",
    .random_uuid =
        "(lower(printf('%s-%s-4%s-8%s-%s', hex(randomblob(4)), hex(randomblob(2)),"
        " substr(hex(randomblob(2)), 2), substr(hex(randomblob(2)), 2), hex(randomblob(6)))))",
};
