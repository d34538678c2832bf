/*
 * The messages of one transaction, until its commit. Every change is known by the position where
 * its commit ends, and pgoutput tells that only last.
 */
#ifndef WALCAP_SOURCE_PGLOGICAL_HELD_H
#define WALCAP_SOURCE_PGLOGICAL_HELD_H

#include <stdio.h>

#include "walfmt/buf.h"

/* Zero it, and set dir. */
struct held {
    const char *dir; /* for what does not fit in memory */
    struct wc_buf memory;
    FILE *file; /* nameless; it has the earlier messages */
};

WC_MUST_CHECK enum wc_status held_add(struct held *held, uint64_t lsn, struct wc_bytes message,
                                      struct wc_error *err);

typedef enum wc_status (*held_fn)(void *context, uint64_t lsn, struct wc_bytes message,
                                  struct wc_error *err);

/* Hands over the messages in order, and is then empty. */
WC_MUST_CHECK enum wc_status held_drain(struct held *held, held_fn take, void *context,
                                        struct wc_error *err);

void held_release(struct held *held);

#endif
