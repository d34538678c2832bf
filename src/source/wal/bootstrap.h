#ifndef WALCAP_SOURCE_WAL_BOOTSTRAP_H
#define WALCAP_SOURCE_WAL_BOOTSTRAP_H

#include "link.h"

/*
 * Finds where a new node starts: the present, with the catalog as of then. Holds slot meanwhile,
 * unless that is NULL. Sets all of out but the node's id, slot, generation and destination.
 */
WC_MUST_CHECK enum wc_status bootstrap(struct link *link, const char *slot, struct saved *out,
                                       struct wc_error *err);

#endif
