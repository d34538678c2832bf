/*
 * bus_push_layout: the layouts that a node has met, so that a change of one is seen across a
 * restart. It is on a SQL target, or else wherever the node's position is stored, if anywhere.
 * A layout is stored before its commit is delivered, and counts once the position has passed that.
 */
#ifndef WALCAP_SOURCE_PGLOGICAL_LAYOUT_HISTORY_H
#define WALCAP_SOURCE_PGLOGICAL_LAYOUT_HISTORY_H

#include "layout.h"
#include "publisher.h"

/* Each table's layout as of position. *begun is false, with none, if the node has no history. */
WC_MUST_CHECK enum wc_status layout_history_load(const struct publisher *publisher,
                                                 uint64_t position, layout_fn take, void *context,
                                                 bool *begun, struct wc_error *err);

/* Stores layouts as of the commit at lsn. With 0, they replace all that the node had. */
WC_MUST_CHECK enum wc_status layout_history_store(const struct publisher *publisher, uint64_t lsn,
                                                  struct layout *const *layouts, size_t count,
                                                  struct wc_error *err);

/*
 * Begins the history with the published tables as the source's connection sees them, which is as
 * of since or, if that is 0, the present. take may be NULL.
 */
WC_MUST_CHECK enum wc_status layout_history_begin(struct publisher *publisher, uint64_t since,
                                                  layout_fn take, void *context,
                                                  struct wc_error *err);

#endif
