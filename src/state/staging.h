/* The connection to the staging database, and the tables in its schema. */
#ifndef WALCAP_STATE_STAGING_H
#define WALCAP_STATE_STAGING_H

#include "engine/changefeed/changefeed.h"
#include "sql/db.h"

#define STAGED_TABLE "bus_push_staged"
#define VERSIONS_TABLE "bus_push_versions"
#define MARKS_TABLE "bus_push_marks"

struct staging {
    const struct settings *settings;
    int64_t node;
    struct db *target; /* only ever asked what its tables are */
    struct db *db;     /* NULL while it is given up */
    const struct dialect *dialect;
    char *schema;
    int64_t opened_ms;
    int64_t used_ms;
    bool has_tables;
    struct wc_buf sql;
};

/* Before each use of db, outside a transaction: opens it, or replaces one past its lifetime. */
WC_MUST_CHECK enum wc_status staging_connect(struct staging *staging, struct wc_error *err);

/* Makes the schema and the table, unless they are there. Frees columns. */
WC_MUST_CHECK enum wc_status staging_create(struct staging *staging, const char *table,
                                            char *columns, struct wc_error *err);

/* Starts staging->sql anew with verb and the table's name, and returns it for the rest. */
struct wc_buf *staging_statement(struct staging *staging, const char *verb, const char *table);

/* Appends a string to it. */
void staging_put(struct staging *staging, struct wc_bytes text);

/* Ends an INSERT, so that a row with the same key has column replaced, or with NULL stays. */
void staging_put_conflict(struct staging *staging, const char *key, const char *column);

/* These run it. */
WC_MUST_CHECK enum wc_status staging_run(struct staging *staging, struct wc_error *err);
WC_MUST_CHECK enum wc_status staging_query(struct staging *staging, db_row_fn take, void *context,
                                           struct wc_error *err);

/* Adds the first value of each row to values. */
WC_MUST_CHECK enum wc_status staging_list(struct staging *staging, struct string_list *values,
                                          struct wc_error *err);

#endif
