/*
 * Drops foreign keys for the time of a reload, which empties the table that they refer to. A key is
 * remembered by OIDs and column numbers, since the reload's own DDL may rename its parts.
 */
#include "base/log.h"
#include "ddl.h"

/* How the definition of the key k starts. NULL if one of its columns is gone. */
#define COLUMNS_SQL(table, numbers)                                                                \
    "(SELECT string_agg(quote_ident(attname), ', ' ORDER BY array_position(" numbers ", attnum))"  \
    " FROM pg_attribute WHERE attrelid = " table " AND attnum = ANY (" numbers ")"                 \
    " AND NOT attisdropped HAVING count(*) = cardinality(" numbers "))"
#define START_SQL                                                                                  \
    "'FOREIGN KEY (' || " COLUMNS_SQL(                                                             \
        "k.conrelid", "k.conkey") " || ') REFERENCES '"                                            \
                                  " || k.confrelid::regclass || '(' || " COLUMNS_SQL(              \
                                      "k.confrelid", "k.confkey") " || ')'"

/* Those of partitions go with their parent's. The rest of a definition has its actions. */
static const char REFERRING_SQL[] =
    "WITH RECURSIVE family(oid) AS (SELECT $1::oid UNION"
    "  SELECT CASE WHEN inhrelid = family.oid THEN inhparent ELSE inhrelid END"
    "  FROM family JOIN pg_inherits ON family.oid IN (inhrelid, inhparent))"
    " SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname),"
    "  json_build_array(conrelid, conkey::text, confrelid, confkey::text, conname,"
    "   substr(whole, length(start) + 1), obj_description(k.oid, 'pg_constraint'))"
    " FROM pg_constraint k JOIN pg_class c ON c.oid = conrelid,"
    "  LATERAL (SELECT " START_SQL " AS start, pg_get_constraintdef(k.oid) AS whole) AS text"
    " WHERE contype = 'f' AND confrelid IN (SELECT oid FROM family)"
    " AND coalesce(to_jsonb(k) ->> 'conparentid', '0') = '0' AND strpos(whole, start) = 1"
    " AND pg_has_role(relowner, 'USAGE') AND has_table_privilege(confrelid, 'REFERENCES')";

/* A key stays away if its table, a column or the unique index that it rests on was dropped. */
static const char RESTORING_SQL[] =
    "SELECT format('ALTER TABLE %s ADD CONSTRAINT %I %s%s', conrelid::regclass, name, start, rest),"
    "  format('COMMENT ON CONSTRAINT %I ON %s IS %L', name, conrelid::regclass, note)"
    " FROM (SELECT (j ->> 0)::oid, (j ->> 1)::int2[], (j ->> 2)::oid, (j ->> 3)::int2[], j ->> 4,"
    "  j ->> 5, j ->> 6 FROM (SELECT $1::json AS j) AS given)"
    "  AS k(conrelid, conkey, confrelid, confkey, name, rest, note),"
    "  LATERAL (SELECT " START_SQL " AS start) AS text WHERE start IS NOT NULL"
    " AND NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = k.conrelid AND conname = name)"
    " AND EXISTS (SELECT FROM pg_index WHERE indrelid = k.confrelid AND indisunique"
    "  AND indkey::int2[] @> k.confkey)";

void
postgresql_suspend_foreign_keys(struct plan *plan, const struct table_def *table,
                                struct string_list *dropped)
{
    const struct table_def *target = target_table_for(plan, table->schema, table->name);
    struct answer keys = {0};
    if (target)
        keys = ask_target(plan, 2, REFERRING_SQL, PG_PARAMS(plan_text(plan, "%u", target->oid)));
    for (size_t i = 0; i < keys.count; i++) {
        log_info("for the time of the reload of %s: %s", plan_log_name(plan, table),
                 keys.rows[i][0]);
        plan_run(plan, keys.rows[i][0]);
        string_list_add(dropped, keys.rows[i][1]);
    }
}

void
postgresql_restore_foreign_keys(struct plan *plan, const struct string_list *dropped)
{
    for (size_t i = 0; i < dropped->count; i++) {
        struct answer key = ask_target(plan, 2, RESTORING_SQL, PG_PARAMS(dropped->items[i]));
        for (size_t at = 0; key.count > 0 && at < 2; at++)
            plan_run(plan, key.rows[0][at]);
    }
    if (plan->status != WC_OK)
        wc_context(plan->err, "making a foreign key again after a reload");
}
