/* Where CockroachDB's DDL differs from PostgreSQL's. */
#include "ddl.h"

#include "sql/postgresql/ddl.h"

static const char TRIGGERS_SQL[] =
    "SELECT 'trigger', tgname::text, tgrelid::regclass::text, false FROM pg_trigger"
    " WHERE NOT tgisinternal UNION ALL SELECT 'cascade', conname::text, conrelid::regclass::text,"
    " false FROM pg_constraint WHERE contype = 'f'"
    " AND (confdeltype IN ('c', 'n', 'd') OR confupdtype IN ('c', 'n', 'd')) ORDER BY 3, 1, 2";

/* As SEQUENCES_SQL. Its pg_depend has nothing on defaults, so their text names the sequence. */
static const char OWN_SEQUENCES_SQL[] =
    "SELECT n.nspname, s.relname, tn.nspname, t.relname, attname, s.oid, true,"
    " atttypid IN (20, 21, 23) FROM pg_class s JOIN pg_namespace n ON n.oid = s.relnamespace"
    " LEFT JOIN (SELECT objid AS used, refobjid AS owner, refobjsubid::int8 AS number"
    "  FROM pg_depend WHERE classid = 'pg_class'::regclass AND refclassid = 'pg_class'::regclass"
    "  AND deptype IN ('a', 'i') UNION SELECT q.oid, adrelid, adnum::int8 FROM pg_attrdef,"
    "  pg_class q JOIN pg_namespace qn ON qn.oid = q.relnamespace WHERE q.relkind = 'S'"
    "  AND substring(pg_get_expr(adbin, adrelid), '^nextval[(]''(.*)''::[A-Za-z]+[)]$') IN ("
    "   quote_ident(qn.nspname::text) || '.' || quote_ident(q.relname::text),"
    "   CASE WHEN qn.nspname = 'public' THEN quote_ident(q.relname::text) END)"
    " ) AS uses ON used = s.oid LEFT JOIN pg_class t ON t.oid = owner"
    " LEFT JOIN pg_namespace tn ON tn.oid = t.relnamespace"
    " LEFT JOIN pg_attribute ON attrelid = owner AND attnum = number"
    " WHERE s.relkind = 'S' AND s.relpersistence <> 't' AND NOT EXISTS (SELECT 1 FROM"
    "  pg_attribute q WHERE q.attrelid = owner AND q.attname = 'new_key_digest') ORDER BY 1, 2";

static struct answer
list_sequences(struct plan *plan)
{
    return ask_target(plan, ANSWER_WIDTH, OWN_SEQUENCES_SQL, NULL);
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
    .alter = cockroachdb_alter,
    .has_type = has_type,
    .list_sequences = list_sequences,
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
