/* CockroachDB's timestamps: Unix nanoseconds, a dot and a logical counter. */
#ifndef WALCAP_ENGINE_CHANGEFEED_STAMP_H
#define WALCAP_ENGINE_CHANGEFEED_STAMP_H

#include "walcap/change.h"

enum { STAMP_LEN = 30 };

/* Padded with zeros, so that texts sort as times do. Empty is before any. */
struct stamp {
    char text[STAMP_LEN + 1];
};

WC_MUST_CHECK bool stamp_parse(struct wc_bytes text, struct stamp *out);

/* The start of text, which is empty or which walcap wrote. */
struct stamp stamp_from(const char *text);

/* The latest one before stamp. */
struct stamp stamp_before(struct stamp stamp);

/* The earliest one after stamp, which is not empty. */
struct stamp stamp_after(struct stamp stamp);

/* The transaction of the rows that have this timestamp. Its LSN is the sum of the two parts. */
struct transaction stamp_transaction(struct stamp stamp);

static inline int
stamp_compare(struct stamp a, struct stamp b)
{
    return strcmp(a.text, b.text);
}

#endif
