/* Puts referenced tables before those that refer to them, on a target that checks foreign keys. */
#ifndef WALCAP_ENGINE_COPY_ORDER_H
#define WALCAP_ENGINE_COPY_ORDER_H

#include "sql/db.h"

#define CYCLE_LEVEL UINT32_MAX

struct rank {
    uint32_t oid;          /* the target's */
    unsigned level;        /* it waits for all of lower ones; CYCLE_LEVEL goes as one transaction */
    bool refers_to_itself; /* so its rows must be loaded in one statement */
};

/* Sets the rest of each from its oid. *are_tied says that any refers to one of them. */
WC_MUST_CHECK enum wc_status order_tables(struct db *db, struct rank *const *ranks, size_t count,
                                          bool *are_tied, struct wc_error *err);

#endif
