/*
 * Reads the present catalog over SQL. It uses only plain SELECTs, because functions such as
 * format_type see a newer state than the snapshot.
 */
#include <endian.h>
#include <stdio.h>
#include <stdlib.h>

#include "internal.h"

enum { NAME_COLUMN = ROW_NUMBERS, LIST_COLUMN, VALUE_COLUMN };

/* The rows that an outline has; NULL for none. */
static const char *const outline_rows[CATALOGS] = {
    [PG_CLASS] = "true",
    [PG_ATTRIBUTE] = "attrelid >= 16384",
    [PG_TYPE] = "true",
    [PG_NAMESPACE] = "true",
    [PG_ENUM] = "true",
    [PG_INDEX] = "indrelid >= 16384",
    [PG_RANGE] = "true",
    [PG_INHERITS] = "true",
    [PG_ATTRDEF] = "true",
    [PG_PROC] = "oid = ANY (ARRAY(SELECT DISTINCT typoutput::oid FROM pg_type))",
};

static char *
select_sql(enum catalog_id id, int version, const char *condition)
{
    const struct catalog_definition *definition = &catalog_definitions[id];
    struct wc_buf sql = {0};
    wc_buf_puts(&sql, "SELECT ");
    for (size_t i = 0; i < ROW_NUMBERS; i++) {
        struct column_definition column = definition->numbers[i];
        wc_buf_printf(&sql, "%s%s, ",
                      column.name && version >= column.since ? column.name : "NULL::int",
                      column.is_null_test                            ? " IS NULL"
                      : column.is_negated && version >= column.since ? " IS FALSE"
                                                                     : "");
    }
    wc_buf_printf(&sql, "%s, %s::text, ", definition->name ? definition->name : "''::text",
                  definition->list ? definition->list : "''");
    if (id == PG_PROC)
        wc_buf_printf(&sql, "CASE WHEN prolang IN (%d, %d) THEN prosrc END", LANGUAGE_INTERNAL,
                      LANGUAGE_C);
    else if (id == PG_ATTRIBUTE && version >= definition->value.since)
        wc_buf_puts(&sql, "CASE WHEN atthasmissing AND NOT attisdropped"
                          " THEN array_to_string(attmissingval, '') END");
    else if (id == PG_ATTRDEF)
        wc_buf_puts(&sql, "adbin::text");
    else
        wc_buf_puts(&sql, "NULL::text");
    wc_buf_printf(&sql, " FROM %s WHERE %s", definition->relation, condition);
    if (id == PG_ATTRIBUTE)
        wc_buf_puts(&sql, " AND attnum > 0 AND attrelid IN (SELECT oid FROM pg_class"
                          " WHERE strpos('" KINDS_WITH_COLUMNS "', relkind::text) > 0)");
    return wc_buf_text(&sql);
}

static uint32_t
number_at(const PGresult *result, int line, int column)
{
    const uint8_t *bytes = (const uint8_t *)PQgetvalue(result, line, column);
    switch (PQgetlength(result, line, column)) {
    case 1:
        return bytes[0];
    case 2:
        return (uint32_t)(int16_t)be16toh(wc_load_u16(bytes));
    case 4:
        return be32toh(wc_load_u32(bytes));
    default:
        return 0;
    }
}

static void
add_rows(struct catalog *catalog, enum catalog_id id, const PGresult *result)
{
    struct wc_buf list = {0};
    for (int line = 0; line < PQntuples(result); line++) {
        struct row row = {.catalog = id, .name = PQgetvalue(result, line, NAME_COLUMN)};
        for (int i = 0; i < ROW_NUMBERS; i++)
            row.n[i] = number_at(result, line, i);
        list.len = 0;
        for (char *at = PQgetvalue(result, line, LIST_COLUMN); *at;)
            field_put_u32(&list, (uint32_t)strtoll(at, &at, 10));
        row.list = wc_buf_bytes(&list);
        row.value = wc_bytes_of(PQgetvalue(result, line, VALUE_COLUMN));
        if (id == PG_ATTRIBUTE)
            row.n[ATTRIBUTE_MISSING] = MISSING_NULL;
        free(catalog_exchange(catalog, &row, row_copy(&row)));
    }
    wc_buf_free(&list);
}

/* A second pass over the columns, since their missing values need every other row. */
static enum wc_status
settle_missing(struct catalog *catalog, struct pg *source, const PGresult *columns,
               struct wc_error *err)
{
    for (int line = 0; line < PQntuples(columns); line++) {
        if (PQgetisnull(columns, line, VALUE_COLUMN))
            continue;
        struct row key = {
            .catalog = PG_ATTRIBUTE,
            .n = {number_at(columns, line, ROW_OID), number_at(columns, line, ROW_PART)}};
        WC_TRY(missing_settle(catalog, source, catalog_find_key(catalog, &key), err));
    }
    return WC_OK;
}

static enum wc_status
read_rows(struct catalog *catalog, struct pg *source, enum catalog_id id, enum catalog_scope scope,
          struct wc_error *err)
{
    const char *condition = scope == CATALOG_WHOLE ? "true" : outline_rows[id];
    if (!condition)
        return WC_OK;
    PGresult *result = NULL;
    char *sql = select_sql(id, catalog->facts.version->number, condition);
    enum wc_status status = pg_query_binary(source, sql, NULL, 0, &result, err);
    free(sql);
    WC_TRY(status);
    add_rows(catalog, id, result);
    if (id == PG_ATTRIBUTE)
        status = settle_missing(catalog, source, result, err);
    PQclear(result);
    return status;
}

static enum wc_status
read_facts(struct catalog *catalog, struct pg *source, struct wc_error *err)
{
    static const char sql[] =
        "SELECT pg_char_to_encoding(getdatabaseencoding()), getdatabaseencoding(),"
        " (SELECT ' ' || string_agg(word, ' ') || ' ' FROM pg_get_keywords() WHERE catcode <> 'U'),"
        " $1::money::text, $2::money::text";
    const uint64_t amounts[] = {htobe64(WF_MONEY_SAMPLE), htobe64((uint64_t)-WF_MONEY_SAMPLE)};
    const struct wc_bytes params[] = {{(const uint8_t *)&amounts[0], sizeof amounts[0]},
                                      {(const uint8_t *)&amounts[1], sizeof amounts[1]}};
    PGresult *result = NULL;
    WC_TRY(pg_query_binary(source, sql, params, ARRAY_LEN(params), &result, err));
    catalog->facts.encoding_id = number_at(result, 0, 0);
    snprintf(catalog->facts.encoding, sizeof catalog->facts.encoding, "%s",
             PQgetvalue(result, 0, 1));
    catalog->keywords = wc_strdup(PQgetvalue(result, 0, 2));
    catalog->money_samples[0] = wc_strdup(PQgetvalue(result, 0, 3));
    catalog->money_samples[1] = wc_strdup(PQgetvalue(result, 0, 4));
    PQclear(result);
    return catalog_learn_money(catalog, err);
}

static enum wc_status
read_all(struct catalog *catalog, struct pg *source, enum catalog_scope scope, struct wc_error *err)
{
    /* Names must have the bytes that the WAL has. */
    WC_TRY(pg_query(source, "SET LOCAL client_encoding = 'SQL_ASCII'", NULL, NULL, err));
    WC_TRY(read_facts(catalog, source, err));
    for (enum catalog_id id = 0; id < catalogs_followed(catalog->facts.version); id++)
        if (id != PG_ATTRIBUTE)
            WC_TRY(read_rows(catalog, source, id, scope, err));
    return read_rows(catalog, source, PG_ATTRIBUTE, scope, err);
}

enum wc_status
catalog_snapshot(struct pg *source, const struct server *server, enum catalog_scope scope,
                 struct catalog **out, struct wc_error *err)
{
    struct catalog *catalog = wc_alloc(sizeof *catalog);
    catalog->facts.version = server->version;
    catalog->facts.database = server->database_oid;
    if (read_all(catalog, source, scope, err) != WC_OK) {
        catalog_free(catalog);
        return wc_context(err, "reading the catalog");
    }
    *out = catalog;
    return WC_OK;
}
