/*
 * Keeps a node's rules on the tables and columns that statements rename. MySQL has no OIDs, so each
 * new name is pinned as its statement is read, whether or not the destination is told of that.
 */
#ifndef WALCAP_SOURCE_MYSQL_HIDING_H
#define WALCAP_SOURCE_MYSQL_HIDING_H

#include "model/rules/ruling.h"
#include "reader.h"

/* At the start: gives the tables whose rules have changed their new shapes, and makes them stale.
 */
WC_MUST_CHECK enum wc_status hiding_change_rules(struct reader *reader, bool has_delivered,
                                                 struct wc_error *err);

void hiding_take_new(struct reader *reader, const struct known_table *table);

/* Before it is applied. Returns why the table needs a resync, as alter_doubt does. */
const char *hiding_take_alter(struct reader *reader, const struct known_table *table,
                              const struct alter *alter);

/* Before it is applied. True if other rules hold under the new name. table may be NULL. */
bool hiding_take_rename(struct reader *reader, const struct known_table *table,
                        const struct effect *effect);

/* After such a one is applied: holds a rename that has the columns too, and has rows follow. */
WC_MUST_CHECK enum wc_status hiding_hold_rename(struct reader *reader, const struct effect *effect,
                                                struct wc_error *err);

/* These two take the columns that a table turns out to have, at a resync and in a table map. */
void hiding_take_present(struct reader *reader, const struct known_table *table,
                         const struct table_shape *present);
void hiding_take_mapped(const struct rules *rules, const struct table_shape *known,
                        const struct table_def *mapped);

#endif
