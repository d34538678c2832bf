#include "hidden.h"

#include <stdlib.h>

#include "postgres/ruled_tables.h"

/* Asks nothing without rules, and reads tables only if sql has rows. */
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

static uint32_t
number_in(const char *field)
{
    return (uint32_t)strtoul(field, NULL, 10);
}

/* row has a table's OID and a column's number in its second and third fields. */
static bool
is_hidden(const struct ruled_tables *tables, const char *const *row)
{
    return ruled_tables_hiding(tables, number_in(row[1]), number_in(row[2])) != NOT_HIDDEN;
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
rules_part_partition(struct plan *plan, uint32_t parent, uint32_t child)
{
    static const char sql[] =
        "SELECT up.attnum = ANY (partattrs)"
        "  OR strpos(concat(partexprs), format(':varattno %s ', up.attnum)) > 0,"
        " own.attrelid, own.attnum, up.attnum FROM pg_partitioned_table"
        " JOIN pg_attribute up ON up.attrelid = partrelid AND up.attnum > 0"
        " JOIN pg_attribute own ON own.attrelid = $2::oid AND own.attname = up.attname"
        " WHERE partrelid = $1::oid AND NOT up.attisdropped";
    struct ruled_tables tables = {0};
    struct answer columns = ask_about_columns(
        plan, sql, PG_PARAMS(plan_text(plan, "%u", parent), plan_text(plan, "%u", child)), &tables);
    bool parts = false;
    for (size_t i = 0; i < columns.count; i++) {
        const char *const *row = columns.rows[i];
        enum hiding above = ruled_tables_hiding(&tables, parent, number_in(row[3]));
        parts |= above != ruled_tables_hiding(&tables, child, number_in(row[2])) ||
                 (above != NOT_HIDDEN && is_true(row[0]));
    }
    ruled_tables_release(&tables);
    return parts;
}
