/* Finds the target's rows that refer to some parents, as the source compares their keys. */
#ifndef WALCAP_DESTINATION_SQL_CHILDREN_H
#define WALCAP_DESTINATION_SQL_CHILDREN_H

#include "connection.h"
#include "model/cascade.h"

enum { MOST_KEY_COLUMNS = 64 };

/* A table that cascades reach. Its rows are read and written by the target's own definition. */
struct child_table {
    char *name;
    struct binding *binding;       /* NULL if the target has no such table */
    struct string_list collations; /* of a MySQL target: columns and theirs in turn */
    UT_hash_handle hh;
};

/* Lent until connection_forget. */
WC_MUST_CHECK enum wc_status child_table_find(struct connection *connection, const char *schema,
                                              const char *name, const struct child_table **out,
                                              struct wc_error *err);

/* Frees what a connection has of this module. With closes, its weights too. */
void children_forget(struct connection *connection, bool closes);

/* A foreign key on the target, and a set of values for it. */
struct lookup {
    struct connection *connection;
    const struct foreign_key *key;
    const struct child_table *child;
    size_t width;
    struct key_column {
        size_t place; /* in a child's row */
        const struct column_def *def;
        size_t parent_place;
        const struct column_def *parent_def;
        const char *collation; /* NULL where the value itself is compared */
        struct collation traits;
        bool target_compares; /* as the source does */
    } columns[MOST_KEY_COLUMNS];

    struct sought *by_form;
    struct sought *by_weight; /* empty until it is needed */
    bool has_doubt;           /* forms do not settle what one of the values is equal to */
    struct wc_buf form;
};

struct sought {
    const struct wf_datum *row; /* a parent's, which is borrowed */
    const void *context;
    struct wc_buf form;
    struct wc_buf weight;
    UT_hash_handle hh;
    UT_hash_handle weight_hh;
};

/* parent describes the rows that will be added, and may be NULL for none. */
WC_MUST_CHECK enum wc_status lookup_open(struct connection *connection,
                                         const struct foreign_key *key,
                                         const struct child_table *child,
                                         const struct table_def *parent, struct lookup *out,
                                         struct wc_error *err);

/* Adds the values of a parent's row, unless one is NULL or it has them already. */
void lookup_add(struct lookup *lookup, const struct wf_datum *row, const void *context);

/* Whether it has the values of that parent's row. */
bool lookup_has(struct lookup *lookup, const struct wf_datum *row);

/* Streams the rows that may have one of its values. */
WC_MUST_CHECK enum wc_status lookup_scan(struct lookup *lookup, db_row_fn take, void *context,
                                         struct wc_error *err);

/* Which of them a child's row has, or NULL. The row is in the target's text if of_target. */
WC_MUST_CHECK enum wc_status lookup_match(struct lookup *lookup, const struct wf_datum *row,
                                          bool of_target, const struct sought **out,
                                          struct wc_error *err);

/* Outside a transaction: gives the child an index for the scans, if it has none. */
WC_MUST_CHECK enum wc_status lookup_index(struct lookup *lookup, struct wc_error *err);

/* Removes its values, and frees all that it has. It can take others then. */
void lookup_clear(struct lookup *lookup);

#endif
