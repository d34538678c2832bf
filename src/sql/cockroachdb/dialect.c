/* CockroachDB's row in the table of engines, and its types. PostgreSQL's driver reaches it. */
#include <stdlib.h>

#include "ddl.h"
#include "failures.h"
#include "sql/postgresql/dialect.h"
#include "sql/storing.h"

/* CockroachDB has no ranges, domains, nested arrays or arrays of JSON. Its integer has 64 bits. */
static const char *
nearest_type(const struct column_def *column)
{
    static const char *const same[] = {"boolean",
                                       "smallint",
                                       "bigint",
                                       "real",
                                       "double precision",
                                       "numeric",
                                       "text",
                                       "character varying",
                                       "character",
                                       "bytea",
                                       "date",
                                       "time",
                                       "timestamp",
                                       "interval",
                                       "time without time zone",
                                       "time with time zone",
                                       "timestamp without time zone",
                                       "timestamp with time zone",
                                       "uuid",
                                       "bit",
                                       "bit varying",
                                       "inet"};
    static const char *const under_domains[FAMILY_ARRAY + 1] = {[FAMILY_BOOL] = "boolean",
                                                                [FAMILY_INT2] = "int2",
                                                                [FAMILY_INT4] = "int4",
                                                                [FAMILY_INT8] = "int8",
                                                                [FAMILY_FLOAT4] = "float4",
                                                                [FAMILY_FLOAT8] = "float8",
                                                                [FAMILY_NUMERIC] = "numeric",
                                                                [FAMILY_BYTEA] = "bytea",
                                                                [FAMILY_DATE] = "date",
                                                                [FAMILY_TIME] = "time",
                                                                [FAMILY_TIMETZ] = "timetz",
                                                                [FAMILY_TIMESTAMP] = "timestamp",
                                                                [FAMILY_TIMESTAMPTZ] =
                                                                    "timestamptz",
                                                                [FAMILY_INTERVAL] = "interval",
                                                                [FAMILY_UUID] = "uuid",
                                                                [FAMILY_JSONB] = "jsonb",
                                                                [FAMILY_BIT] = "varbit",
                                                                [FAMILY_VARBIT] = "varbit"};
    const char *type = column->type;
    bool odd_scale = column->family == FAMILY_NUMERIC && column->precision > 0 &&
                     (column->scale < 0 || column->scale > column->precision);
    if (strcmp(type, "integer[]") == 0)
        return "int4[]";
    if (!odd_scale && type_is_among(type, strcspn(type, "(["), same, ARRAY_LEN(same)))
        return type;
    return under_domains[column->family] ? under_domains[column->family] : "text";
}

static void
put_type(const struct dialect *dialect, const struct column_def *column, size_t key_width,
         struct wc_buf *out)
{
    (void)dialect, (void)key_width;
    wc_buf_puts(out, nearest_type(column));
}

static enum wc_status
check_access(struct db *db, const char *label, const char *uri, struct db_verdict *out,
             struct wc_error *err)
{
    WC_TRY(postgresql_check_access(db, label, uri, out, err));
    char *summary = wc_format("CockroachDB's %s", out->summary);
    free(out->summary);
    out->summary = summary;
    return WC_OK;
}

/*
 * Its format_type names a user's type without schema or quotes. Without a length it gives bit,
 * and character for an array's elements, and a cast to either keeps only the first.
 */
#define USERS_TYPE_SQL                                                                             \
    "(SELECT quote_ident(en.nspname::text) || '.' || quote_ident(e.typname::text)"                 \
    " || CASE WHEN e.oid = typ THEN '' ELSE '[]' END FROM pg_type e JOIN pg_namespace en"          \
    " ON en.oid = e.typnamespace WHERE e.typtype IN ('e', 'c') AND e.oid IN (typ, t.typelem))"
#define TYPE_SQL "coalesce(" USERS_TYPE_SQL ", format_type(typ, mods))"
#define PLAIN_TYPE_SQL                                                                             \
    "coalesce(" USERS_TYPE_SQL ", CASE t.typname::text WHEN 'bit' THEN 'varbit'"                   \
    " WHEN '_bit' THEN 'varbit[]' WHEN '_bpchar' THEN 'text[]' ELSE format_type(typ, -1) END)"

/* It does not load in bulk, as only its admins may COPY. */
const struct dialect cockroachdb_dialect = {
    .id = "cockroachdb",
    .name = "CockroachDB",
    .driver = &postgresql_driver,
    .ddl = &cockroachdb_ddl,
    .check_access = check_access,
    .type_names_sql = TYPE_SQL ", " TYPE_SQL ", " PLAIN_TYPE_SQL,
    .handle_failure = cockroachdb_handle_failure,
    .uses_libpq = true,
    .has_schemas = true,
    .reading_sql = {"BEGIN ISOLATION LEVEL SERIALIZABLE, READ ONLY", "SELECT 1"},
    .schema_sql = POSTGRESQL_SCHEMA_SQL,
    .put_name = put_in_double_quotes,
    .is_serializable = true,
    .checks_foreign_keys = true,
    .reads_postgresql_text = true,
    .put_type = put_type,
    .set_type = column_def_set_type,
    .store = store_by_type,
    .put_string = postgresql_put_string,
    .folded_text = "(CASE WHEN @::text ~ '[^ -~]' THEN '' ELSE lower(rtrim(@::text)) END)",
    .indexes_expressions = true,
    .index_columns_sql = POSTGRESQL_INDEX_COLUMNS_SQL,
    .key_text_type = "text",
    .long_text_type = "text",
    .serial_key_type = "bigserial PRIMARY KEY",
    .dlq_tables_sql = STANDARD_DLQ_TABLES_SQL,
    .put_on_conflict = put_on_conflict,
};
