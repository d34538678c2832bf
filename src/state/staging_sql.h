/* Builds and runs a statement in staging->sql, for the files that define the staging tables. */
#ifndef WALCAP_STATE_STAGING_SQL_H
#define WALCAP_STATE_STAGING_SQL_H

#include "model/own_tables.h"
#include "staging.h"

/* Makes the schema and the table, unless they are there. Frees columns. */
WC_MUST_CHECK enum wc_status staging_create(struct staging *staging, const char *table,
                                            char *columns, struct wc_error *err);

/* Starts staging->sql anew with verb and the table's name, and returns it for the rest. */
struct wc_buf *staging_statement(struct staging *staging, const char *verb, const char *table);

/* Appends a string literal. */
void staging_put(struct staging *staging, struct wc_bytes text);

/* Ends an INSERT, so that a row with the same key has column replaced, or with NULL stays. */
void staging_put_conflict(struct staging *staging, const char *key, const char *column);

/* These run the statement. */
WC_MUST_CHECK enum wc_status staging_run(struct staging *staging, struct wc_error *err);
WC_MUST_CHECK enum wc_status staging_query(struct staging *staging, db_row_fn take, void *context,
                                           struct wc_error *err);

/* Adds the first value of each row to values. */
WC_MUST_CHECK enum wc_status staging_list(struct staging *staging, struct string_list *values,
                                          struct wc_error *err);

#endif
