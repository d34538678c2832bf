/* Failures that mean something else on CockroachDB than their class does on PostgreSQL. */
#ifndef WALCAP_SQL_COCKROACHDB_FAILURES_H
#define WALCAP_SQL_COCKROACHDB_FAILURES_H

#include "sql/db.h"

/* The dialect's handle_failure. */
enum wc_status cockroachdb_handle_failure(struct db *db, const char *sqlstate, const char *sql,
                                          struct wc_error *err);

#endif
