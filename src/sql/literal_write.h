/* Changes as statements that spell out their values: for --format sql, and for some drivers. */
#ifndef WALCAP_SQL_LITERAL_WRITE_H
#define WALCAP_SQL_LITERAL_WRITE_H

#include "internal.h"
#include "value.h"

/* In a pattern, @ stands for the column, ? for the value and # for the column's type. */
struct statement_syntax {
    const char *insert;    /* the words before the table's name, with a space after them */
    const char *update;    /* likewise */
    const char *no_values; /* ends an INSERT that gives no column */
    const char *no_table;  /* ends a SELECT of constants that has a WHERE; may be NULL */
    const char *is_null;   /* a pattern */
    bool sets_all_columns; /* and not only those that are new */
    bool
        skips_empty_updates; /* else a column is set to itself, to learn whether the row is there */

    /* The pattern that holds for exactly this value. */
    const char *(*equality)(const struct binding *binding, const struct bound_column *column,
                            const struct cell *cell);

    /* Names the column that tells equal rows apart. NULL where UPDATE and DELETE take LIMIT 1. */
    enum wc_status (*row_id)(const struct binding *binding, const char **out, struct wc_error *err);
};

/* Whether the source gives no unique key, so that several rows may be equal. */
static inline bool
binding_is_keyless(const struct binding *binding)
{
    return !binding->source->key_is_unique || binding->source->key_count == 0;
}

/* A driver's write, find_ambiguous and empty. The session must not check foreign keys. */
enum wc_status literal_write(const struct binding *binding, struct db *db,
                             const struct write *write, size_t *matched, struct wc_error *err);
enum wc_status literal_find_ambiguous(const struct binding *binding, struct db *db,
                                      const struct write *write, size_t *found,
                                      struct wc_error *err);
enum wc_status literal_empty(const struct binding *const *bindings, size_t count, struct db *db,
                             struct wc_error *err);

#endif
