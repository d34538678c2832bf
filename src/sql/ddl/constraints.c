/* The target's triggers, foreign keys and policies, which act on the rows that walcap writes. */
#include "base/log.h"
#include "dialect.h"
#include "internal.h"

static struct plan
plan_on(struct db *db, struct wc_error *err)
{
    return (struct plan){.dialect = db_dialect(db), .db = db, .err = err};
}

static enum wc_status
finish(struct plan *plan)
{
    enum wc_status status = plan->status;
    plan_release(plan);
    return status;
}

enum wc_status
schema_warn_of_triggers(struct db *db, const struct schema_source *carried, struct wc_error *err)
{
    static const char source_sql[] = "SELECT 1 FROM pg_trigger WHERE tgname = $1 UNION ALL SELECT "
                                     "1 FROM pg_constraint WHERE conname = $1";
    struct plan plan = plan_on(db, err);
    plan.source = carried;
    const char *sql = plan.dialect->ddl->triggers_sql;
    struct answer found = sql ? ask_target(&plan, 4, sql, NULL) : (struct answer){0};
    for (size_t i = 0; i < found.count; i++)
        if (!carried || ask_source(&plan, source_sql, PG_PARAMS(found.rows[i][1])).count == 0)
            log_warning("%s %s on the target's %s will fire for changes that the source's own has "
                        "acted on already; drop it until the cut-over%s",
                        found.rows[i][0], found.rows[i][1], found.rows[i][2],
                        is_true(found.rows[i][3])
                            ? ", or let the target's role set session_replication_role"
                            : "");
    return finish(&plan);
}

enum wc_status
schema_refuse_triggers(struct db *db, const struct table_def *target, struct wc_error *err)
{
    struct plan plan = plan_on(db, err);
    if (plan.dialect->ddl->refuse_triggers)
        plan.dialect->ddl->refuse_triggers(&plan, target);
    return finish(&plan);
}

enum wc_status
schema_refuse_cascades(struct db *db, const char *oids, struct wc_error *err)
{
    struct plan plan = plan_on(db, err);
    if (plan.dialect->ddl->refuse_cascades)
        plan.dialect->ddl->refuse_cascades(&plan, oids);
    return finish(&plan);
}

enum wc_status
schema_blame_policies(struct db *db, const struct table_def *target, struct wc_error *err)
{
    struct plan plan = plan_on(db, err);
    if (plan.dialect->ddl->blame_policies)
        plan.dialect->ddl->blame_policies(&plan, target);
    return finish(&plan);
}

enum wc_status
schema_suspend_foreign_keys(struct db *db, const struct table_def *table,
                            struct string_list *dropped, struct wc_error *err)
{
    struct plan plan = plan_on(db, err);
    if (plan.dialect->ddl->suspend_foreign_keys)
        plan.dialect->ddl->suspend_foreign_keys(&plan, table, dropped);
    return finish(&plan);
}

enum wc_status
schema_restore_foreign_keys(struct db *db, const struct string_list *dropped, struct wc_error *err)
{
    struct plan plan = plan_on(db, err);
    if (plan.dialect->ddl->restore_foreign_keys)
        plan.dialect->ddl->restore_foreign_keys(&plan, dropped);
    return finish(&plan);
}
