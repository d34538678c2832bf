/* What goes around the statements, so that they are one transaction and mean what they say. */
#include <stdlib.h>

#include "base/report.h"
#include "internal.h"

/*
 * The WAL has the rows that triggers and foreign keys changed, so those must not act again. And in
 * reverse, a cascade's rows come back before the one that they refer to.
 */
static const char OPENING[] = "SET LOCAL session_replication_role = replica;\n"
                              "SET LOCAL search_path = pg_catalog, public;\n"
                              "SET LOCAL standard_conforming_strings = on;\n"
                              "SET LOCAL row_security = off;\n"
                              "SET LOCAL DateStyle = ISO;\n"
                              "SET LOCAL IntervalStyle = postgres;\n"
                              "SET LOCAL extra_float_digits = 3;\n"
                              "SET LOCAL array_nulls = on;\n"
                              "SET LOCAL xmloption = content;\n";

#define COLUMNS_OF(table, numbers, each)                                                           \
    "(SELECT string_agg(" each ") FROM generate_subscripts(conkey, 1) i, pg_attribute a"           \
    " WHERE a.attrelid = " table " AND a.attnum = " numbers "[i])"
#define ROWS_OF(table)                                                                             \
    "(SELECT CASE relkind WHEN 'p' THEN '' ELSE 'ONLY ' END FROM pg_class WHERE oid = " table ")"  \
    " || " table "::regclass"

/*
 * Those settings also turn off the checks that triggers make. This gives a block for each such
 * constraint of the tables in $1 and their ancestors. A partition's copy of a constraint on the
 * referenced side holds only together with the others.
 */
/* clang-format off */
static const char CHECKS_SQL[] =
    "WITH RECURSIVE changed(oid) AS (SELECT unnest($1::oid[])"
    "  UNION SELECT inhparent FROM pg_inherits, changed WHERE inhrelid = changed.oid)"
    " SELECT format('DO %L;', format("
    "  'BEGIN IF EXISTS (SELECT FROM %s c WHERE %s %s) THEN RAISE USING MESSAGE = %L; END IF; END',"
       ROWS_OF("conrelid") ","
       COLUMNS_OF("conrelid", "conkey", "format('c.%I IS NOT NULL', attname), ' AND '") ","
    "  CASE contype WHEN 'f' THEN format('AND NOT EXISTS (SELECT FROM %s p WHERE %s)',"
         ROWS_OF("confrelid") ","
         COLUMNS_OF("confrelid", "confkey",
             "format('p.%I = c.%I', attname, (SELECT attname FROM pg_attribute"
             " WHERE attrelid = conrelid AND attnum = conkey[i])), ' AND '") ")"
    "  ELSE format('GROUP BY %s HAVING count(*) > 1',"
         COLUMNS_OF("conrelid", "conkey", "quote_ident(attname), ', '") ") END,"
    "  format('rows that have changed since would break constraint %I of %s', conname,"
    "   conrelid::regclass)))"
    " FROM pg_constraint k WHERE convalidated AND (contype = 'f' OR contype IN ('p', 'u') AND"
    "  condeferrable) AND coalesce(to_jsonb(k) ->> 'conparentid', '0') = '0'"
    " AND coalesce(to_jsonb(k) ->> 'conperiod', 'false') = 'false'"
    " AND (conrelid IN (TABLE changed) OR confrelid IN (TABLE changed)) "
    " UNION ALL SELECT format('DO %L;', format("
    "  'BEGIN IF EXISTS (WITH r AS (SELECT ctid AS id, %s FROM ONLY %s WHERE %s)"
    " SELECT FROM r a, r b WHERE a.id < b.id AND %s) THEN RAISE USING MESSAGE = %L; END IF; END',"
    "  string_agg(format('%s AS k%s', pg_get_indexdef(conindid, i, false), i), ', '),"
    "  conrelid::regclass, coalesce(min(pg_get_expr(indpred, conrelid)), 'true'),"
    "  string_agg(format('a.k%1$s OPERATOR(%2$s.%3$s) b.k%1$s', i, oprnamespace::regnamespace,"
    "   oprname), ' AND '),"
    "  format('rows that have changed since would break constraint %I of %s', conname,"
    "   conrelid::regclass)))"
    " FROM pg_constraint, pg_index, generate_subscripts(conexclop, 1) i, pg_operator o"
    " WHERE condeferrable AND conrelid IN (TABLE changed) AND indexrelid = conindid"
    " AND o.oid = conexclop[i] GROUP BY conrelid, conname, conindid";
/* clang-format on */

/* In the database's encoding, as the statements are. */
static enum wc_status
read_checks(struct undo *undo, const struct string_list *tables, struct wc_buf *out,
            struct wc_error *err)
{
    struct pg *source = &undo->link.source;
    struct wc_buf oids = {0};
    PGresult *rows = NULL;
    WC_TRY(pg_query(
        source, "SELECT set_config('client_encoding', current_setting('server_encoding'), false)",
        NULL, NULL, err));
    for (size_t i = 0; i < tables->count; i++)
        wc_buf_printf(&oids, "%s%s", i ? "," : "{", tables->items[i]);
    wc_buf_puts(&oids, tables->count ? "}" : "{}");
    enum wc_status status = pg_query(source, CHECKS_SQL, PG_PARAMS(wc_buf_text(&oids)), &rows, err);
    for (int row = 0; status == WC_OK && row < PQntuples(rows); row++)
        wc_buf_printf(out, "%s\n", PQgetvalue(rows, row, 0));
    PQclear(rows);
    wc_buf_free(&oids);
    return status;
}

enum wc_status
script_print(struct undo *undo, struct undo_output *output, struct wc_error *err)
{
    struct wc_buf head = {0};
    struct wc_buf tail = {0};
    wc_buf_putc(&tail, '\n');
    enum wc_status status = read_checks(undo, &output->tables, &tail, err);
    if (undo->problems.count > 0)
        report_line(&tail, "-- Not all is reversed. To keep the part that is, make this a COMMIT.");
    report_line(&tail, undo->problems.count > 0 ? "ROLLBACK;" : "COMMIT;");

    for (size_t i = 0; i < undo->problems.count; i++)
        report_line(&head, "-- Not reversed: %s", undo->problems.items[i]);
    wc_buf_printf(&head, "BEGIN;\nSET LOCAL client_encoding = '%s';\n%s",
                  catalog_facts(undo->present)->encoding, OPENING);
    if (status == WC_OK) {
        report_print(&head);
        status = output_print_reversed(output, err);
    }
    if (status == WC_OK)
        report_print(&tail);
    wc_buf_free(&head);
    wc_buf_free(&tail);
    return status;
}
