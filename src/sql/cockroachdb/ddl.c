/* Where CockroachDB's DDL differs from PostgreSQL's. */
#include "ddl.h"

#include "sql/postgresql/ddl.h"

static const char TRIGGERS_SQL[] =
    "SELECT 'trigger', tgname::text, tgrelid::regclass::text, false FROM pg_trigger"
    " WHERE NOT tgisinternal UNION ALL SELECT 'cascade', conname::text, conrelid::regclass::text,"
    " false FROM pg_constraint WHERE contype = 'f'"
    " AND (confdeltype IN ('c', 'n', 'd') OR confupdtype IN ('c', 'n', 'd')) ORDER BY 3, 1, 2";

/* CockroachDB has no table without a primary key, and replaces one in a single statement. */
static void
replace_key(struct plan *plan, const struct alteration *alteration)
{
    static const char sql[] =
        "SELECT conname FROM pg_constraint WHERE conrelid = $1::oid AND contype = 'p'";
    const char *drop = "";
    if (alteration->drops_primary) {
        struct answer key =
            ask_target(plan, 1, sql, PG_PARAMS(plan_text(plan, "%u", alteration->target->oid)));
        drop = plan_text(
            plan, " DROP CONSTRAINT %s%s",
            plan_name(plan, key.count > 0 ? key.rows[0][0]
                                          : plan_text(plan, "%s_pkey", alteration->target->name)),
            alteration->new_primary ? "," : "");
    }
    plan_add(plan, "ALTER TABLE %s%s%s%s", alteration->table, drop,
             alteration->new_primary ? " ADD " : "",
             alteration->new_primary ? alteration->new_primary : "");
}

static void
alter(struct plan *plan, const struct alteration *alteration)
{
    postgresql_alter_columns(plan, alteration, "STORED");
    if (alteration->drops_primary || alteration->new_primary)
        replace_key(plan, alteration);
}

/* The catalog may spell a type in another way than it was given, as integer for int4. */
static bool
has_type(struct plan *plan, const struct column_def *target, const char *type)
{
    (void)plan;
    struct table_def *wanted = wc_alloc(sizeof *wanted);
    wanted->columns = wc_alloc(sizeof *wanted->columns);
    wanted->column_count = 1;
    column_def_set_type(wanted->columns, type);
    bool has = same(wanted->columns->base.name, target->base.name) &&
               wanted->columns->precision == target->precision &&
               wanted->columns->scale == target->scale;
    table_def_free(wanted);
    return has;
}

/* A renamed label is added under its new name, and its old name stays. */
static void
add_labels(struct plan *plan, const struct label_column *place, const struct type_def *type)
{
    for (size_t i = 0; place->column->family == FAMILY_ENUM && i < type->member_count; i++)
        if (!string_list_has(&place->column->labels, type->members[i].name))
            plan_add(plan, "ALTER TYPE %s ADD VALUE IF NOT EXISTS %s", place->column->type,
                     plan_string(plan, type->members[i].name));
}

const struct ddl_dialect cockroachdb_ddl = {
    .alter = alter,
    .has_type = has_type,
    .list_sequences = postgresql_list_sequences,
    .set_sequence = postgresql_set_sequence,
    .exact_text_type = "text",
    .find_function = "strpos",
    .expression_differs = postgresql_expression_differs,
    .relation_kind = postgresql_relation_kind,
    .drop_referrers = postgresql_drop_referrers,
    .enter = postgresql_enter,
    .add_labels = add_labels,
    .objects = &cockroachdb_objects,
    .triggers_sql = TRIGGERS_SQL,
};
