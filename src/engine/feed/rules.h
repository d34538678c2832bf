/*
 * The feed's part in a node's rules. It loads them when it opens. If they have changed, a source
 * that can resync finds rules->former set, and stores them once that resync is sure to come.
 */
#ifndef WALCAP_ENGINE_FEED_RULES_H
#define WALCAP_ENGINE_FEED_RULES_H

#include "walcap/source.h"

/* Before any table has a ruling. */
WC_MUST_CHECK enum wc_status feed_load_rules(struct feed *feed, struct wc_error *err);

/* Before the sink is open: stores the rules, unless that is left to the source. */
WC_MUST_CHECK enum wc_status feed_start_rules(struct feed *feed, struct wc_error *err);

/* For the source, before its first change: see moves_make. */
struct table_names;
WC_MUST_CHECK enum wc_status feed_move_tables(struct feed *feed, const struct table_names *tables,
                                              struct wc_error *err);

/* For the source, between transactions. */
WC_MUST_CHECK enum wc_status feed_store_rules(struct feed *feed, struct wc_error *err);

/* While the sink has no part of a transaction: stores new pins, before the position that follows.
 */
WC_MUST_CHECK enum wc_status feed_store_pins(struct feed *feed, struct wc_error *err);

/* After a claim: takes the pins of the process that had the part before. */
WC_MUST_CHECK enum wc_status feed_share_pins(struct feed *feed, struct wc_error *err);

/* Whether it is a partial schema change that the rules leave nothing of. */
bool alters_only_excluded(const struct change *change);

#endif
