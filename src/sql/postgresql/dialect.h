/* The parts of PostgreSQL's dialect that an engine of the same protocol can build on. */
#ifndef WALCAP_SQL_POSTGRESQL_DIALECT_H
#define WALCAP_SQL_POSTGRESQL_DIALECT_H

#include "sql/internal.h"

extern const struct driver postgresql_driver;
extern const struct ddl_dialect postgresql_ddl;

#define POSTGRESQL_INDEX_COLUMNS_SQL                                                               \
    "SELECT i.relname, coalesce(attname, '') FROM pg_catalog.pg_index"                             \
    " JOIN pg_catalog.pg_class i ON i.oid = indexrelid"                                            \
    " JOIN pg_catalog.pg_class c ON c.oid = indrelid"                                              \
    " JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace"                                    \
    " CROSS JOIN LATERAL unnest(indkey::int2[]) WITH ORDINALITY AS k(number, place)"               \
    " LEFT JOIN pg_catalog.pg_attribute ON attrelid = c.oid AND attnum = number"                   \
    " WHERE c.relname = $1 AND nspname = $2 AND indisvalid AND indpred IS NULL"                    \
    " ORDER BY indexrelid, place"

#define POSTGRESQL_SCHEMA_SQL "SELECT 1 FROM pg_catalog.pg_namespace WHERE nspname = $1"

/* The driver's run, without the dialect's handle_failure. */
enum wc_status postgresql_run_once(struct db *db, const char *sql, const char *const *params,
                                   db_row_fn take, void *context, uint64_t *matched,
                                   struct wc_error *err);

void postgresql_put_string(struct wc_bytes text, struct wc_buf *out);
enum wc_status postgresql_check_access(struct db *db, const char *label, const char *uri,
                                       struct db_verdict *out, struct wc_error *err);

#endif
