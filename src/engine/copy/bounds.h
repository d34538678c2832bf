/*
 * A definition does not have a partition's bounds, so one that was detached and attached again
 * looks unchanged. Only the two servers' catalogs show the difference.
 */
#ifndef WALCAP_ENGINE_COPY_BOUNDS_H
#define WALCAP_ENGINE_COPY_BOUNDS_H

#include "names.h"
#include "pass.h"

/* Digests of the bounds. Zero it. It stays empty unless both sides are PostgreSQL. */
struct bounds {
    const struct db *db;
    struct name_map target; /* by name */
    struct name_map source; /* by OID */
};

/* Replaces what it had. */
WC_MUST_CHECK enum wc_status bounds_read(const struct pass *pass, struct bounds *out,
                                         struct wc_error *err);
void bounds_release(struct bounds *bounds);

/* How many of a table's ancestors, nearest first, give it the same bounds on both sides. */
size_t bounds_agreeing_levels(struct bounds *bounds, const struct table_def *def);

#endif
