/* Names what would act on a row a second time, after the source's own has. */
#include "internal.h"
#include "walcap/log.h"

/* Each gives what it is, its name, its table, and whether a replica's role would silence it. */
static const char POSTGRESQL_SQL[] =
    "WITH session AS (SELECT current_setting('session_replication_role') = 'replica' AS replica)"
    " SELECT 'trigger', tgname, tgrelid::regclass::text, tgenabled = 'O' FROM pg_trigger, session"
    " WHERE NOT tgisinternal AND tgenabled::text IN ('A', CASE WHEN replica THEN 'R' ELSE 'O' END)"
    " UNION ALL SELECT 'cascade', conname, conrelid::regclass::text, true"
    " FROM pg_constraint, session WHERE contype = 'f' AND NOT replica"
    " AND (confdeltype IN ('c', 'n', 'd') OR confupdtype IN ('c', 'n', 'd')) ORDER BY 3, 1, 2";

static const char COCKROACHDB_SQL[] =
    "SELECT 'trigger', tgname::text, tgrelid::regclass::text, false FROM pg_trigger"
    " WHERE NOT tgisinternal UNION ALL SELECT 'cascade', conname::text, conrelid::regclass::text,"
    " false FROM pg_constraint WHERE contype = 'f'"
    " AND (confdeltype IN ('c', 'n', 'd') OR confupdtype IN ('c', 'n', 'd')) ORDER BY 3, 1, 2";

/* Any session can turn off MySQL's cascades, and SQLite's cascades and triggers. */
static const char MYSQL_SQL[] =
    "SELECT 'trigger', trigger_name, event_object_table, false FROM information_schema.triggers"
    " WHERE trigger_schema = DATABASE() ORDER BY 3, 2";

enum wc_status
schema_warn_of_triggers(struct db *db, struct wc_error *err)
{
    struct plan plan = {.dialect = db_dialect(db), .db = db, .err = err};
    if (plan_is_for(&plan, ENGINE_SQLITE))
        return WC_OK;
    const char *sql = dialect_is_mysql(plan.dialect)          ? MYSQL_SQL
                      : plan_is_for(&plan, ENGINE_POSTGRESQL) ? POSTGRESQL_SQL
                                                              : COCKROACHDB_SQL;
    struct answer found = ask_target(&plan, 4, sql, NULL);
    for (size_t i = 0; i < found.count; i++)
        log_warning("%s %s on the target's %s will fire for changes that the source's own has "
                    "acted on already; drop it until the cut-over%s",
                    found.rows[i][0], found.rows[i][1], found.rows[i][2],
                    is_true(found.rows[i][3])
                        ? ", or let the target's role set session_replication_role"
                        : "");
    enum wc_status status = plan.status;
    plan_release(&plan);
    return status;
}
