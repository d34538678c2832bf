#include "hidden.h"

#include <stdlib.h>

#include "postgres/ruled_tables.h"

/* The rows of sql are a key, a table's OID and a column's number. */
static struct answer
ask_about_columns(struct plan *plan, const char *sql, const char *const *params,
                  struct ruled_tables *tables)
{
    const struct rules *rules = plan->settings ? plan->settings->rules
                                : plan->source ? plan->source->rules
                                               : NULL;
    struct answer columns = rules_hide(rules) ? ask_source(plan, sql, params) : (struct answer){0};
    if (columns.count > 0)
        plan->status = ruled_tables_read(plan_source_pg(plan), rules, tables, plan->err);
    return columns;
}

static bool
is_hidden(const struct ruled_tables *tables, const char *const *row)
{
    return ruled_tables_hiding(tables, (uint32_t)strtoul(row[1], NULL, 10),
                               (uint32_t)strtoul(row[2], NULL, 10)) != NOT_HIDDEN;
}

void
drop_hidden_sequences(struct plan *plan, struct answer *sequences, size_t oid_place)
{
    static const char sql[] =
        "SELECT * FROM (SELECT objid AS id, refobjid, refobjsubid FROM pg_depend"
        "  WHERE classid = 'pg_class'::regclass AND refclassid = classid AND deptype IN ('a', 'i')"
        " UNION SELECT refobjid, adrelid, adnum FROM pg_depend JOIN pg_attrdef d ON d.oid = objid"
        "  WHERE classid = 'pg_attrdef'::regclass AND refclassid = 'pg_class'::regclass) AS uses"
        " WHERE id IN (SELECT oid FROM pg_class WHERE relkind = 'S')";
    struct ruled_tables tables = {0};
    struct answer uses = ask_about_columns(plan, sql, NULL, &tables);
    struct string_list hidden = {0};
    for (size_t i = 0; i < uses.count; i++) {
        bool only_hidden = is_hidden(&tables, uses.rows[i]);
        for (size_t at = 0; at < uses.count && only_hidden; at++)
            only_hidden =
                !same(uses.rows[at][0], uses.rows[i][0]) || is_hidden(&tables, uses.rows[at]);
        if (only_hidden)
            string_list_add(&hidden, uses.rows[i][0]);
    }
    size_t kept = 0;
    for (size_t i = 0; i < sequences->count && plan->status == WC_OK; i++)
        if (!string_list_has(&hidden, sequences->rows[i][oid_place]))
            memmove(sequences->rows[kept++], sequences->rows[i], sizeof *sequences->rows);
    sequences->count = kept;
    string_list_free(&hidden);
    ruled_tables_release(&tables);
}

bool
has_hidden_partition_key(struct plan *plan, uint32_t parent, uint32_t child)
{
    static const char sql[] =
        "SELECT '', own.attrelid, own.attnum FROM pg_partitioned_table"
        " JOIN pg_attribute up ON up.attrelid = partrelid AND up.attnum > 0"
        " JOIN pg_attribute own ON own.attrelid = $2::oid AND own.attname = up.attname"
        " WHERE partrelid = $1::oid AND (up.attnum = ANY (partattrs)"
        "  OR strpos(concat(partexprs), format(':varattno %s ', up.attnum)) > 0)";
    struct ruled_tables tables = {0};
    struct answer key = ask_about_columns(
        plan, sql, PG_PARAMS(plan_text(plan, "%u", parent), plan_text(plan, "%u", child)), &tables);
    bool found = false;
    for (size_t i = 0; i < key.count; i++)
        found |= is_hidden(&tables, key.rows[i]);
    ruled_tables_release(&tables);
    return found;
}
