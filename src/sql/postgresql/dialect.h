/* The parts of PostgreSQL's dialect that an engine of the same protocol can build on. */
#ifndef WALCAP_SQL_POSTGRESQL_DIALECT_H
#define WALCAP_SQL_POSTGRESQL_DIALECT_H

#include "sql/internal.h"

extern const struct driver postgresql_driver;
extern const struct ddl_dialect postgresql_ddl;

#define POSTGRESQL_SCHEMA_SQL "SELECT 1 FROM pg_catalog.pg_namespace WHERE nspname = $1"

/* The driver's run, without the dialect's handle_failure. */
enum wc_status postgresql_run_once(struct db *db, const char *sql, const char *const *params,
                                   db_row_fn take, void *context, uint64_t *matched,
                                   struct wc_error *err);

void postgresql_put_string(struct wc_bytes text, struct wc_buf *out);
enum wc_status postgresql_check_access(struct db *db, const char *label, const char *uri,
                                       struct db_verdict *out, struct wc_error *err);

#endif
