/* Finds the rows in which a source's table and a target's differ, in bounded memory. */
#ifndef WALCAP_ENGINE_COMPARE_ROWS_H
#define WALCAP_ENGINE_COMPARE_ROWS_H

#include "base/spill.h"
#include "sql/db.h"

enum side { SOURCE, TARGET, SIDES };

/* A column that both sides have, by its index on each. */
struct pair {
    uint16_t at[SIDES];
};

struct pairs {
    const struct table_def *defs[SIDES];
    struct pair *items; /* those of the source's primary key first; the caller frees it */
    size_t count;
    size_t key_count; /* 0 where rows are compared as a multiset */
};

/* Borrows both definitions. dialect is the target's. */
struct pairs pairs_make(const struct table_def *source, const struct table_def *target,
                        const struct dialect *dialect);

/* NULL if the other side lacks that column. */
const struct pair *pairs_find(const struct pairs *pairs, enum side side, size_t column);

struct compared_row {
    /* A field for each pair: empty for NULL, or a byte and then the text that is compared. */
    struct wc_bytes fields;
    /* With keeps_lines, as COPY's text: all of the source's columns, or the target's paired ones.
     */
    struct wc_bytes line;
};

/* Set the members down to context. The hooks get context first. */
struct row_comparison {
    const struct pairs *pairs;
    const char *work_dir;
    size_t memory_limit;
    bool keeps_lines;

    /* Streams one side. It is called up to twice for each, and must give the same rows. */
    enum wc_status (*scan)(void *context, enum side side, db_row_fn take, void *scan,
                           struct wc_error *err);
    /* One of the two is NULL for a row that only the other side has, count times more often. */
    enum wc_status (*take_difference)(void *context, const struct compared_row *source,
                                      const struct compared_row *target, uint64_t count,
                                      struct wc_error *err);
    /*
     * May be NULL. During the source's first scan it gets most rows whose key the target lacks,
     * and must have added them to the target when after_sums returns. They are no differences.
     */
    db_row_fn take_new;
    /* May be NULL. Called after the first scans, before any difference is given. */
    enum wc_status (*after_sums)(void *context, bool differ, struct wc_error *err);
    void *context;

    uint64_t rows[SIDES];
    uint64_t differences;
};

WC_MUST_CHECK enum wc_status compare_rows(struct row_comparison *comparison, struct wc_error *err);

/* The spill_fail_fn of a file with differing rows. */
enum wc_status compare_fail_on_disk(enum spill_step step, const char *dir, const char *reason,
                                    struct wc_error *err);

#endif
