/* One table on both sides. */
#ifndef WALCAP_COMMAND_VERIFY_COMPARISON_H
#define WALCAP_COMMAND_VERIFY_COMPARISON_H

#include "engine/schema/compare.h"
#include "sql/db.h"

enum side { SOURCE, TARGET, SIDES };

/* A column that both sides have, by its index on each. */
struct pair {
    uint16_t at[SIDES];
};

struct comparison {
    const struct settings *settings;
    const char *schema;
    const char *name;
    struct db *dbs[SIDES];
    struct table_def *defs[SIDES];

    struct pair *pairs; /* those of the primary key first */
    size_t pair_count;
    size_t key_count; /* 0 where rows are compared as a multiset */

    uint64_t rows[SIDES];
    uint64_t missing;
    uint64_t extra;
    uint64_t differing;
    uint64_t definitions; /* differences of the table or its columns */
    uint64_t named;
};

/* columns.c: reports how the definitions differ, and sets the pairs. */
void compare_columns(struct comparison *comparison);

/* rows.c */
WC_MUST_CHECK enum wc_status compare_rows(struct comparison *comparison, struct wc_error *err);

/* findings.c. A row is a field for each pair: empty for NULL, or a byte and then the text. */
void report_table_only_on(const struct settings *settings, enum side side, const char *schema,
                          const char *name);
/* An extra column is no difference, and nor is an extra table. */
void report_extra_column(const struct comparison *comparison, const char *column);
void report_object(const struct settings *settings, enum schema_finding finding, const char *what);
WC_PRINTF(2, 3) void report_definition(struct comparison *comparison, const char *format, ...);
void report_row_only_on(struct comparison *comparison, enum side side, struct wc_bytes row,
                        uint64_t count);
void report_differing_row(struct comparison *comparison, const struct wc_bytes rows[SIDES]);
void report_table_summary(const struct comparison *comparison);
void report_verdict(const struct settings *settings, size_t tables, size_t differing,
                    size_t objects);

static inline bool
comparison_differs(const struct comparison *comparison)
{
    return comparison->missing + comparison->extra + comparison->differing +
               comparison->definitions >
           0;
}

#endif
