/* A node's slot on a standby. One that is logical or someone else's is WC_FAILED, and stays. */
#ifndef WALCAP_SOURCE_WAL_STANDBY_STANDBY_SLOT_H
#define WALCAP_SOURCE_WAL_STANDBY_STANDBY_SLOT_H

#include "standby.h"
#include "state/state.h"

/*
 * Makes the slot if need be, and moves it as near to node's restart position as a failover allows.
 * flushed is the source's position since node was stored, if the connection's database is the
 * standby's copy of the node's state; else it is 0.
 */
WC_MUST_CHECK enum wc_status standby_slot_keep(struct standby *standby, const struct node *node,
                                               uint64_t flushed, struct wc_error *err);

/* WC_MISSING when there is no such slot. */
WC_MUST_CHECK enum wc_status standby_slot_drop(struct standby *standby, const struct node *node,
                                               struct wc_error *err);

#endif
