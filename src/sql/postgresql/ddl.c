/* PostgreSQL's ddl_dialect, and the session that its DDL runs in. */
#include "ddl.h"

#include "dialect.h"

char
postgresql_relation_kind(struct plan *plan, const struct table_def *table)
{
    static const char sql[] =
        "SELECT relkind FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace"
        " WHERE nspname = $1 AND relname = $2";
    struct answer kind =
        ask_target(plan, 1, sql, PG_PARAMS(plan_schema_for(plan, table->schema), table->name));
    return kind.count > 0 ? *kind.rows[0][0] : '\0';
}

/* The names of types are spelled for this search path. */
const char *
postgresql_enter(struct plan *plan)
{
    struct answer path = ask_target(plan, 1, "SHOW search_path", NULL);
    plan_run(plan, "SET search_path = pg_catalog, public");
    if (path.count == 0)
        return NULL;
    return plan_text(plan, "SELECT set_config('search_path', %s, false)",
                     plan_string(plan, path.rows[0][0]));
}

static bool
has_type(struct plan *plan, const struct column_def *target, const char *type)
{
    (void)plan;
    return same(target->type, type);
}

static bool
is_in_transaction(struct db *db)
{
    return PQtransactionStatus(db_pg(db)->conn) != PQTRANS_IDLE;
}

static bool
adds_labels_in_transactions(struct db *db)
{
    return PQserverVersion(db_pg(db)->conn) >= ADDS_LABELS_IN_TRANSACTIONS;
}

const struct ddl_dialect postgresql_ddl = {
    .alter = postgresql_alter,
    .has_type = has_type,
    .list_sequences = postgresql_list_sequences,
    .set_sequence = postgresql_set_sequence,
    .exact_text_type = "text",
    .find_function = "strpos",
    .expression_differs = postgresql_expression_differs,
    .relation_kind = postgresql_relation_kind,
    .drop_referrers = postgresql_drop_referrers,
    .enter = postgresql_enter,
    .follow_types = postgresql_follow_types,
    .drop_unused_types = postgresql_drop_unused_types,
    .partitions = &postgresql_partitions,
    .empties_on_demand = true,
    .lock_sql = "SELECT pg_advisory_xact_lock(131260313985392)", /* "walcap" in ASCII */
    .is_in_transaction = is_in_transaction,
    .wraps_early_statements = adds_labels_in_transactions,
    .triggers_sql = POSTGRESQL_TRIGGERS_SQL,
    .refuse_triggers = postgresql_refuse_triggers,
    .refuse_cascades = postgresql_refuse_cascades,
    .blame_policies = postgresql_blame_policies,
    .suspend_foreign_keys = postgresql_suspend_foreign_keys,
    .restore_foreign_keys = postgresql_restore_foreign_keys,
};
