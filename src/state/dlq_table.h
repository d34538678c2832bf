/*
 * A dead-letter queue's table, which is on the target under the name that --dlq-table-name gives.
 * An entry is one change that the target rejected, or that follows such a change. The statements
 * run in the caller's transaction.
 */
#ifndef WALCAP_STATE_DLQ_TABLE_H
#define WALCAP_STATE_DLQ_TABLE_H

#include "sql/db.h"

struct dlq_table {
    struct db *db;
    const char *name;
};

/* An entry's columns, as text. */
struct dlq_row {
    const char *queued_at;
    const char *lsn;
    const char *schema;
    const char *table;
    const char *op;
    const char *key;
    const char *values;
    const char *error;
    const char *types;
    const char *key_is_unique;
    const char *key_digest;     /* of the key before the change */
    const char *new_key_digest; /* of the key after it */
};

/* The entries that --node and --id choose. */
struct dlq_filter {
    int64_t node; /* -1 for all */
    int64_t id;   /* 0 for all */
};

/* Adds the names of the tables in walcap's own schema that have a queue's columns. */
WC_MUST_CHECK enum wc_status dlq_tables_list(struct db *db, struct string_list *names,
                                             struct wc_error *err);

/* WC_MISSING when the target has no such table, and WC_FAILED when it is not a queue. */
WC_MUST_CHECK enum wc_status dlq_table_check(struct dlq_table dlq, struct wc_error *err);

/* Outside a transaction. Refuses a table of that name that walcap did not make. */
WC_MUST_CHECK enum wc_status dlq_table_create(struct dlq_table dlq, struct wc_error *err);

WC_MUST_CHECK enum wc_status dlq_table_count(struct dlq_table dlq, int64_t node, uint64_t *count,
                                             struct wc_error *err);

/* Whether the node has an entry. False for a table that is not a queue. */
WC_MUST_CHECK enum wc_status dlq_table_has_node(struct dlq_table dlq, int64_t node, bool *found,
                                                struct wc_error *err);

WC_MUST_CHECK enum wc_status dlq_table_add(struct dlq_table dlq, int64_t node,
                                           const struct dlq_row *row, struct wc_error *err);

/* Replaces an entry's key, values, types, key_is_unique and digests. */
WC_MUST_CHECK enum wc_status dlq_table_rewrite(struct dlq_table dlq, int64_t id,
                                               const struct dlq_row *row, struct wc_error *err);

WC_MUST_CHECK enum wc_status dlq_table_set_error(struct dlq_table dlq, int64_t id,
                                                 const char *error, struct wc_error *err);

/* Gives the entries of a table its new name. */
WC_MUST_CHECK enum wc_status dlq_table_rename(struct dlq_table dlq, int64_t node,
                                              const struct table_def *before,
                                              const struct table_def *after, struct wc_error *err);

/*
 * Gives table_schema, table_name and the digest wherever an entry's key_digest or new_key_digest is
 * among digests, which commas separate.
 */
WC_MUST_CHECK enum wc_status dlq_table_find_keys(struct dlq_table dlq, int64_t node,
                                                 const char *digests, db_row_fn take, void *context,
                                                 struct wc_error *err);

/* Gives id, key_digest, new_key_digest, nodeid, table_schema and table_name of one entry. */
WC_MUST_CHECK enum wc_status dlq_table_read_keys(struct dlq_table dlq, int64_t id, db_row_fn take,
                                                 void *context, struct wc_error *err);

/* Gives id, key_digest and new_key_digest of a table's entries that have digest as either. */
WC_MUST_CHECK enum wc_status dlq_table_read_by_key(struct dlq_table dlq, int64_t node,
                                                   const char *schema, const char *table,
                                                   uint64_t digest, size_t most, db_row_fn take,
                                                   void *context, struct wc_error *err);

/*
 * Gives row_key, row_values, column_types, id, op, key_is_unique, key_digest and new_key_digest of
 * a table's entries after that id, in order.
 */
WC_MUST_CHECK enum wc_status dlq_table_read_by_table(struct dlq_table dlq, int64_t node,
                                                     const struct table_def *table, int64_t after,
                                                     int most, db_row_fn take, void *context,
                                                     struct wc_error *err);

/* Gives op, row_key, row_values, column_types and key_is_unique, in order. Commas separate ids. */
WC_MUST_CHECK enum wc_status dlq_table_read_by_ids(struct dlq_table dlq, const char *ids,
                                                   db_row_fn take, void *context,
                                                   struct wc_error *err);

/* Gives id, nodeid, queued_at, lsn, table_schema, table_name, op, row_key, row_values and error. */
WC_MUST_CHECK enum wc_status dlq_table_read(struct dlq_table dlq, struct dlq_filter filter,
                                            db_row_fn take, void *context, struct wc_error *err);

/* Gives id and column_types of the entries after that id, in order. */
WC_MUST_CHECK enum wc_status dlq_table_read_ids(struct dlq_table dlq, struct dlq_filter filter,
                                                int64_t after, int most, db_row_fn take,
                                                void *context, struct wc_error *err);

WC_MUST_CHECK enum wc_status dlq_table_remove(struct dlq_table dlq, struct dlq_filter filter,
                                              uint64_t *removed, struct wc_error *err);

WC_MUST_CHECK enum wc_status dlq_table_remove_by_ids(struct dlq_table dlq, const char *ids,
                                                     uint64_t *removed, struct wc_error *err);

WC_MUST_CHECK enum wc_status dlq_table_remove_by_table(struct dlq_table dlq, int64_t node,
                                                       const struct table_def *table,
                                                       uint64_t *removed, struct wc_error *err);

#endif
