#include "own_table.h"

#include <stdlib.h>

#include "postgres/pg.h"

void
own_table_put(const struct db *db, const char *name, struct wc_buf *out)
{
    dialect_put_table(db_dialect(db), db_own_schema(db), name, out);
}

enum wc_status
own_table_find(struct db *db, const char *name, struct wc_error *err)
{
    struct table_def *table = NULL;
    char *found = NULL;
    /* Describing a table takes PostgreSQL ten times as long. */
    if (db_dialect(db)->keeps_source_types)
        WC_TRY(db_query_value(db,
                              "SELECT 1 FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace"
                              " WHERE nspname = $1 AND relname = $2 AND relkind = 'r'",
                              PG_PARAMS(db_own_schema(db), name), &found, err));
    if (found) {
        free(found);
        return WC_OK;
    }
    enum wc_status status = db_describe(db, db_own_schema(db), name, &table, err);
    table_def_free(table);
    return status;
}

/* IF NOT EXISTS asks for the right to create even where there is nothing to do. */
static enum wc_status
create_schema(struct db *db, struct wc_error *err)
{
    char *found = NULL;
    if (!db_dialect(db)->has_schemas)
        return WC_OK;
    WC_TRY(
        db_query_value(db, db_dialect(db)->schema_sql, PG_PARAMS(db_own_schema(db)), &found, err));
    if (found) {
        free(found);
        return WC_OK;
    }
    struct wc_buf sql = {0};
    wc_buf_puts(&sql, "CREATE SCHEMA IF NOT EXISTS ");
    dialect_put_name(db_dialect(db), db_own_schema(db), &sql);
    enum wc_status status = db_run(db, wc_buf_text(&sql), NULL, NULL, err);
    wc_buf_free(&sql);
    return status;
}

enum wc_status
own_table_create(struct db *db, const char *name, const char *columns, struct wc_error *err)
{
    enum wc_status status = own_table_find(db, name, err);
    if (status != WC_MISSING)
        return status;
    struct wc_buf sql = {0};
    wc_buf_puts(&sql, "CREATE TABLE IF NOT EXISTS ");
    own_table_put(db, name, &sql);
    wc_buf_printf(&sql, " (%s)%s", columns, clause_or_none(db_dialect(db)->own_table_options));
    /* Processes that start together can collide in the catalog on the schema, and on the table. */
    for (int tries = 0; tries < 3 && status != WC_OK && status != WC_RETRY; tries++) {
        status = create_schema(db, err);
        if (status == WC_OK)
            status = db_run(db, wc_buf_text(&sql), NULL, NULL, err);
    }
    if (status != WC_OK && status != WC_RETRY)
        wc_remedy(err, "grant the right to create tables, or run: %s", wc_buf_text(&sql));
    wc_buf_free(&sql);
    return status == WC_OK ? WC_OK : wc_context(err, "cannot make %s", name);
}
