/* One value on its way into a column. A store_ function gives NULL, or why it cannot go there. */
#ifndef WALCAP_SQL_STORING_H
#define WALCAP_SQL_STORING_H

#include "reading.h"
#include "value.h"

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

/* A dialect's store, for an engine whose columns hold only values of their type. */
const char *store_by_type(const struct storing *it, struct wc_bytes text);

#endif
