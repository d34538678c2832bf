/* The source's tables as the sink keeps them. The registry is for the thread that writes. */
#ifndef WALCAP_DESTINATION_SQL_TABLES_H
#define WALCAP_DESTINATION_SQL_TABLES_H

#include <uthash.h>

#include "base/digest.h"
#include "record.h"
#include "sql/places.h"

/* Other threads may read all but the registry's own fields. */
struct apply_table {
    struct table_def *def;
    char *log_name;
    char *pattern;
    uint64_t family; /* the same for shapes of one table whose keys can be compared */
    uint64_t name_digest;
    bool is_view; /* a materialized one */
    bool is_unlogged;

    /* Private to tables.c. */
    uint64_t serial;
    struct apply_table *next; /* in its family, or among the retired */
    UT_hash_handle hh;
};

/* Whether its updates lack a TOASTed value, so that rows with one key may still differ. */
static inline bool
key_is_partial(const struct table_def *def)
{
    return !def->key_is_unique && def->key_count < def->column_count;
}

uint64_t digest_of_name(const char *schema, const char *name);

struct apply_table *apply_table_new(const struct shape *shape, struct converter *converter);

/* Frees a list. */
void apply_tables_free(struct apply_table *first);

/* All zeros is an empty one. */
struct registry {
    struct converter *converter; /* NULL for shapes in UTF-8 */
    /* These tell which names are one on the target. Without them, only equal ones are. */
    const struct dialect *dialect;
    const struct settings *settings;
    struct apply_table *by_serial;
    struct family *by_name;
    struct apply_table *last;
    uint64_t families;

    /* No later record refers to these. The caller takes them, and frees them after earlier ones. */
    struct apply_table *retired;
};

/* Puts tables in the place of the record's shapes. */
WC_MUST_CHECK enum wc_status registry_adopt(struct registry *registry, struct record *record,
                                            const struct transaction *transaction,
                                            struct wc_error *err);

/* Leaves it empty. */
void registry_release(struct registry *registry);

/* Fills row, which has a value for each column, at the key's columns. */
void record_read_key(const struct record *record, enum key_side side, struct wf_datum *row);

/* Adds the change's table, key and transaction to err, and the ways past it. */
enum wc_status record_fail(const struct record *record, const struct transaction *transaction,
                           struct wc_error *err);

/* Says which row a change is of, such as "update of (id)=(7)". Long values are cut. */
void record_describe(const struct record *record, struct wc_buf *out);

#endif
