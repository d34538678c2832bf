/* Names what would act on a row a second time, after the source's own has. */
#include "internal.h"
#include "walcap/log.h"

/* Each gives what it is, its name and its table. */
static const char POSTGRESQL_SQL[] =
    "SELECT 'trigger', tgname::text, tgrelid::regclass::text FROM pg_trigger WHERE NOT tgisinternal"
    " AND tgenabled IN ('A', CASE current_setting('session_replication_role') WHEN 'replica' THEN "
    "'R'::\"char\" ELSE 'O' END)"
    " UNION ALL SELECT 'cascade', conname, conrelid::regclass::text FROM pg_constraint"
    " WHERE contype = 'f' AND (confdeltype IN ('c', 'n', 'd') OR confupdtype IN ('c', 'n', 'd'))"
    " AND current_setting('session_replication_role') <> 'replica' ORDER BY 3, 1, 2";

static const char COCKROACHDB_SQL[] =
    "SELECT 'trigger', tgname::text, tgrelid::regclass::text FROM pg_trigger WHERE NOT tgisinternal"
    " UNION ALL SELECT 'cascade', conname::text, conrelid::regclass::text FROM pg_constraint"
    " WHERE contype = 'f' AND (confdeltype IN ('c', 'n', 'd') OR confupdtype IN ('c', 'n', 'd')) "
    "ORDER BY 3, 1, 2";

static const char MYSQL_SQL[] = "SELECT 'trigger', trigger_name, event_object_table FROM "
                                "information_schema.triggers WHERE trigger_schema = DATABASE()"
                                " UNION ALL SELECT 'cascade', constraint_name, table_name FROM "
                                "information_schema.referential_constraints"
                                " WHERE constraint_schema = DATABASE() AND @@foreign_key_checks "
                                "AND (delete_rule IN ('CASCADE', 'SET NULL')"
                                " OR update_rule IN ('CASCADE', 'SET NULL')) ORDER BY 3, 1, 2";

static const char SQLITE_SQL[] =
    "SELECT 'trigger', name, tbl_name FROM sqlite_master WHERE type = 'trigger'"
    " UNION SELECT 'cascade', 'to ' || k.`table`, m.name FROM sqlite_master m, "
    "pragma_foreign_key_list(m.name) k"
    " WHERE m.type = 'table' AND (SELECT foreign_keys FROM pragma_foreign_keys)"
    " AND (k.on_delete NOT IN ('NO ACTION', 'RESTRICT') OR k.on_update NOT IN ('NO ACTION', "
    "'RESTRICT')) ORDER BY 3, 1, 2";

enum wc_status
schema_warn_of_triggers(struct db *db, struct wc_error *err)
{
    static const char *const queries[] = {[ENGINE_POSTGRESQL] = POSTGRESQL_SQL,
                                          [ENGINE_COCKROACHDB] = COCKROACHDB_SQL,
                                          [ENGINE_MYSQL] = MYSQL_SQL,
                                          [ENGINE_MARIADB] = MYSQL_SQL,
                                          [ENGINE_SQLITE] = SQLITE_SQL};
    struct plan plan = {.dialect = db_dialect(db), .db = db, .err = err};
    struct answer found = ask_target(&plan, 3, queries[plan.dialect->engine], NULL);
    for (size_t i = 0; i < found.count; i++)
        log_warning("%s %s on the target's %s will fire for changes that the source's own has "
                    "acted on already; drop it until the cut-over%s",
                    found.rows[i][0], found.rows[i][1], found.rows[i][2],
                    plan_is_for(&plan, ENGINE_POSTGRESQL)
                        ? ", or let the target's role set session_replication_role"
                        : "");
    enum wc_status status = plan.status;
    plan_release(&plan);
    return status;
}
