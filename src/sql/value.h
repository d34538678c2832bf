/* Turns PostgreSQL's text for a value into what a target's column stores exactly. */
#ifndef WALCAP_SQL_VALUE_H
#define WALCAP_SQL_VALUE_H

#include "dialect.h"

/* Where the dialect reads_postgresql_text, the bytes are the text to send, but for CELL_MONEY. */
enum cell_kind { CELL_TEXT, CELL_NUMBER, CELL_REAL, CELL_BITS, CELL_HEX, CELL_MONEY };

struct cell {
    enum cell_kind kind;
    struct wc_bytes bytes;
    double real;
    uint8_t shortest[32]; /* room for the digits of a float */
};

/* out borrows from text and from scratch, which is emptied first. */
WC_MUST_CHECK enum wc_status value_store(const struct dialect *dialect,
                                         const struct column_def *source,
                                         const struct column_def *target, struct wc_bytes text,
                                         struct wc_buf *scratch, struct cell *out,
                                         struct wc_error *err);

/* Rejects a value, as in: the value "1.25" would be rounded in MariaDB's int. */
enum wc_status value_refuse(const struct dialect *dialect, const struct column_def *target,
                            struct wc_bytes text, const char *reason, struct wc_error *err);

#define ROUNDED "would be rounded"
#define RESPELLED "would read back as other text"

/* Whether a value of that family is its spelling, so that a column of the other must keep that. */
bool spelling_counts(enum type_family from, enum type_family to);

/*
 * Appends what a column of that family (an array's elements') prints once it is given text. False,
 * adding nothing, where only the server can say.
 */
bool put_as_printed(const struct column_def *target, enum type_family to, struct wc_bytes text,
                    struct wc_buf *out);

void cell_put_literal(const struct dialect *dialect, const struct cell *cell, struct wc_buf *out);

/* Whether a PostgreSQL column would round or cut some text without an error. */
bool value_may_be_cut(const struct column_def *target);

bool value_types_agree(const struct column_def *source, const struct column_def *target);

bool family_is_text(enum type_family family);
bool family_is_float(enum type_family family);
bool family_is_number(enum type_family family);

/* Single ones, or arrays of them. */
bool column_holds_numbers(const struct column_def *column);

/* Whether the column's native_type is that one, whatever its modifiers. */
bool column_is_native(const struct column_def *column, const char *name);

/* 1 or 0 for the usual spellings of a boolean; else -1. */
int truth_of(struct wc_bytes text);

/* Appends, as a bytea's text, what a binary column stores for a value of another family. */
void put_as_bytea(enum type_family family, const struct column_def *target, struct wc_bytes text,
                  struct wc_buf *out);

/* converted.c. Appends PostgreSQL's text for a value of MySQL, if it is another than text. */
bool put_converted(const struct column_def *source, const struct column_def *target,
                   struct wc_bytes text, struct wc_buf *out);

#define ZERO_DATE "0000-00-00"

/* The text of MySQL's zero value in such a column; NULL for one without a date. */
const char *zero_date_of(const struct column_def *column);

/* Whether it is a date that only MySQL has, such as one with a zero month. */
bool is_impossible_date(const struct column_def *source, struct wc_bytes text);

bool column_is_postgis(const struct column_def *column);

/* Single amounts, or arrays of them. */
bool column_is_money(const struct column_def *column);

/* Whether the first len bytes of type are one of the names, in any case. */
bool type_is_among(const char *type, size_t len, const char *const *names, size_t count);

/* Appends to table the column that walcap would make for source. */
void add_mapped_column(const struct dialect *dialect, const struct column_def *source,
                       size_t key_width, struct table_def *table);

#endif
