/*
 * Positions mean something only in the log that they came from, and users choose node numbers. So a
 * database that stores a node's position also stores which source that number stands for.
 */
#ifndef WALCAP_STATE_NODE_NUMBER_H
#define WALCAP_STATE_NODE_NUMBER_H

#include "position_table.h"
#include "walcap/source.h"

/* The part of bus_push_position that names the source. */
#define NODE_NUMBER_PART "source"

/* WC_MISSING if no source has the number in db, and WC_REJECTED if another has. */
WC_MUST_CHECK enum wc_status node_number_check(struct db *db, const char *label, int64_t node,
                                               const struct source_id *source,
                                               struct wc_error *err);

/* Refuses a --node that is another source's, and otherwise makes it this one's. */
WC_MUST_CHECK enum wc_status node_number_take(struct db *db, const char *label,
                                              const struct settings *settings,
                                              const struct source_id *source, struct wc_error *err);

/* Whether db has a position or a copy of that source: the node's, or with -1 any position at all.
 */
WC_MUST_CHECK enum wc_status node_has_history(struct db *db, int64_t node, const char *source_id,
                                              bool *has, struct wc_error *err);

#endif
