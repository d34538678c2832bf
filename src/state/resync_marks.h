/*
 * Which tables of a target are due for a resync, as rows of bus_push_position. While a table has a
 * mark its rows may lack changes that the node's position has passed, so a node that starts with
 * marks applies no rows to those tables until it has resynced them.
 */
#ifndef WALCAP_STATE_RESYNC_MARKS_H
#define WALCAP_STATE_RESYNC_MARKS_H

#include "sql/db.h"

/* Each names tables by their OIDs on the source, as text, and runs outside a transaction. */

WC_MUST_CHECK enum wc_status resync_marks_read(struct db *target, int64_t node,
                                               struct string_list *oids, struct wc_error *err);
WC_MUST_CHECK enum wc_status resync_marks_add(struct db *target, int64_t node,
                                              const struct string_list *oids, struct wc_error *err);
WC_MUST_CHECK enum wc_status resync_marks_remove(struct db *target, int64_t node,
                                                 const struct string_list *oids,
                                                 struct wc_error *err);

#endif
