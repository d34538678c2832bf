/* A new node waits until every open transaction began writing after the point it reads from. */
#ifndef WALCAP_SOURCE_WAL_BARRIER_H
#define WALCAP_SOURCE_WAL_BARRIER_H

#include "link.h"

/* The xid that the next transaction will get. */
WC_MUST_CHECK enum wc_status barrier_next_xid(struct link *link, uint32_t *xid,
                                              struct wc_error *err);

/* Waits for the transactions older than xid, naming each: this database's, or those of all. */
WC_MUST_CHECK enum wc_status barrier_wait(struct link *link, uint32_t xid, bool all_databases,
                                          struct wc_error *err);

/* For a stop that is asked for before the node exists. */
enum wc_status fail_stopped_early(struct wc_error *err);

#endif
