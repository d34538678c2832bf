/* Turns PostgreSQL's text for a value into what a target's column stores exactly. */
#ifndef WALCAP_TARGET_VALUE_H
#define WALCAP_TARGET_VALUE_H

#include "walcap/dialect.h"

/* For PostgreSQL and CockroachDB, every value is CELL_TEXT. */
enum cell_kind { CELL_NULL, CELL_TEXT, CELL_DECIMAL, CELL_INTEGER, CELL_REAL, CELL_BLOB };

struct cell {
    enum cell_kind kind;
    struct wc_bytes bytes; /* of a number, its digits */
    int64_t integer;
    double real;
};

/* out borrows from text and from scratch, which is emptied first. */
WC_MUST_CHECK enum wc_status value_store(const struct dialect *dialect,
                                         const struct column_def *source,
                                         const struct column_def *target, struct wc_bytes text,
                                         struct wc_buf *scratch, struct cell *out,
                                         struct wc_error *err);

void cell_put_literal(const struct dialect *dialect, const struct cell *cell, struct wc_buf *out);

/* Whether a PostgreSQL column would round or cut some text without an error. */
bool value_may_be_cut(const struct column_def *target);

bool value_types_agree(const struct column_def *a, const struct column_def *b);

#endif
