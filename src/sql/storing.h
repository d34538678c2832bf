/* One value on its way into a column. A store_ function gives NULL, or why it cannot go there. */
#ifndef WALCAP_SQL_STORING_H
#define WALCAP_SQL_STORING_H

#include "reading.h"
#include "value.h"

enum { MOST_SECOND_DIGITS = 6 };

#define CUT "would be cut"
#define NO_SUCH_VALUE "does not exist"
#define LOSES_KEY "would lose a repeated key"

struct storing {
    const struct dialect *dialect;
    const struct column_def *source;
    const struct column_def *target;
    enum type_family from; /* of an array, its elements' */
    enum type_family to;
    struct wc_buf *scratch;
    struct cell *cell; /* starts as the text itself */
};

static inline bool
is(struct wc_bytes text, const char *word)
{
    return wc_bytes_equal(text, wc_bytes_of(word));
}

static inline bool
ends_with(struct wc_bytes text, const char *end)
{
    return text.len >= strlen(end) && is(wc_bytes_after(text, text.len - strlen(end)), end);
}

static inline void
set_cell(const struct storing *it, enum cell_kind kind, struct wc_bytes bytes)
{
    it->cell->kind = kind;
    it->cell->bytes = bytes;
}

static inline void
set_real(const struct storing *it, double real)
{
    it->cell->kind = CELL_REAL;
    it->cell->real = real;
}

static inline const char *
store_scratch(const struct storing *it, enum cell_kind kind)
{
    set_cell(it, kind, wc_buf_bytes(it->scratch));
    return NULL;
}

const char *store_truth(const struct storing *it, struct wc_bytes text, enum cell_kind kind);
const char *store_bytes(const struct storing *it, struct wc_bytes text);

/* pads: the column fills a short value with spaces, or strips them when it is read. */
const char *store_text(const struct storing *it, struct wc_bytes text, bool pads);

/* For a single value, as a column of PostgreSQL of that family would take it. */
const char *store_by_family(const struct storing *it, struct wc_bytes text);

/* Whether a column with so many fractional digits keeps every part of the date or time. */
const char *check_moment(const struct storing *it, const struct moment *moment, bool has_zone,
                         size_t digits);

/* Whether a value that is its spelling, such as a postal code, would be printed as it came. */
const char *check_spelling(const struct storing *it, struct wc_bytes text);

/* The store of a dialect that reads_postgresql_text. */
const char *store_by_type(const struct storing *it, struct wc_bytes text);

#endif
