/* What a checkpoint of raw WAL stores: the node's row and catalog, after which the slot moves. */
#ifndef WALCAP_SOURCE_WAL_MILESTONE_H
#define WALCAP_SOURCE_WAL_MILESTONE_H

#include "link.h"

/* What the reader knew at one position. */
struct milestone {
    uint64_t position;
    uint64_t restart;
    uint64_t effect;
    char recent_commits[sizeof((struct node *)0)->recent_commits];
    struct witness witness;
    struct wc_buf entries; /* the catalog's changes since the last milestone */
    struct wc_buf endings;
};

/* Its functions use link's source and state connections, so no other thread may meanwhile. */
struct milestone_store {
    struct link *link;
    bool notes_delivery; /* the output cannot be read back: see last_delivery.h */
    struct node node;    /* as last stored */
    struct wc_buf waiting_endings;
    struct milestone next;
};

/* Stores next, whose output is durable, and lets the slot follow. */
WC_MUST_CHECK enum wc_status milestone_save(struct milestone_store *store,
                                            const struct bound_output *output,
                                            struct wc_error *err);

/* Keeps the row's delay current while the position has stood still for so many seconds. */
WC_MUST_CHECK enum wc_status milestone_save_delay(struct milestone_store *store, unsigned seconds,
                                                  struct wc_error *err);

void milestone_store_release(struct milestone_store *store);

#endif
