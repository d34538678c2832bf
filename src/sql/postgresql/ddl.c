/* PostgreSQL's ddl_dialect, and the session that its DDL runs in. */
#include "ddl.h"

#include "dialect.h"
#include "sql/names.h"

char
postgresql_relation_kind(struct plan *plan, const struct table_def *table)
{
    static const char sql[] =
        "SELECT relkind FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace"
        " WHERE nspname = $1 AND relname = $2";
    struct place place = plan_place_for(plan, table->schema, table->name);
    struct answer kind = ask_target(plan, 1, sql, PG_PARAMS(place.schema, place.name));
    return kind.count > 0 ? *kind.rows[0][0] : '\0';
}

/* The whole schema's next pass gives them the names that they should have. */
static void
rename_clashing_parts(struct plan *plan, struct place table, const char *schema)
{
    static const char sql[] =
        "SELECT part.relname, part.oid FROM pg_class t JOIN pg_namespace n ON n.oid = "
        "t.relnamespace"
        " JOIN pg_class part ON part.oid IN (SELECT indexrelid FROM pg_index WHERE indrelid = t.oid"
        "  UNION ALL SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass"
        "  AND refclassid = classid AND refobjid = t.oid AND refobjsubid > 0)"
        " JOIN pg_class rival ON rival.relname = part.relname"
        " JOIN pg_namespace goal ON goal.oid = rival.relnamespace"
        " WHERE n.nspname = $1 AND t.relname = $2 AND goal.nspname = $3"
        " AND part.relkind IN ('i', 'I', 'S') GROUP BY 1, 2";
    struct answer parts = ask_target(plan, 2, sql, PG_PARAMS(table.schema, table.name, schema));
    for (size_t i = 0; i < parts.count; i++) {
        const char *name = parts.rows[i][0];
        plan_add(plan, "ALTER TABLE %s RENAME TO %s", plan_table(plan, table.schema, name),
                 plan_name(plan, plan_keep(plan, name_with_digest(plan->dialect, name,
                                                                  parts.rows[i][1]))));
    }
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
    .rename_clashing_parts = rename_clashing_parts,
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
