/*
 * Tells whether the source's WAL is the one that a node has read. The history of timelines cannot:
 * two standbys that are promoted each take the same number, and a restored backup keeps its own.
 * All need the link's segments, and leave them anywhere.
 */
#ifndef WALCAP_SOURCE_WAL_WITNESS_H
#define WALCAP_SOURCE_WAL_WITNESS_H

#include "link.h"
#include "sql/db.h"

/* Whether the node's witness is worth reading again. Ask before its slot is repaired. */
WC_MUST_CHECK enum wc_status witness_is_in_doubt(struct link *link, const struct node *node,
                                                 bool *in_doubt, struct wc_error *err);

/* Passes if the WAL is gone. Waits for a standby to have it, unless the run ends before, at until.
 */
WC_MUST_CHECK enum wc_status witness_check(struct link *link, struct witness witness,
                                           uint64_t until, struct wc_error *err);

/*
 * A SQL target can be on a timeline that a state in the source has not seen. So it keeps the first
 * record of each timeline as a witness. applied_timeline is that of its last change.
 */
WC_MUST_CHECK enum wc_status witness_check_target(struct link *link, struct db *target,
                                                  const struct node *node,
                                                  uint32_t applied_timeline, struct wc_error *err);

#endif
