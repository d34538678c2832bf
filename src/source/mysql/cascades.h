/* Delivers rows together with the cascades that they set off, which InnoDB does not log. */
#ifndef WALCAP_SOURCE_MYSQL_CASCADES_H
#define WALCAP_SOURCE_MYSQL_CASCADES_H

#include "cascade_plan.h"
#include "event.h"
#include "tables.h"

/* All zeros is one that knows no keys. */
struct cascades {
    struct key_history history;
    struct parent *parents; /* the plans for each table that has been met since the last DDL */
};

/* Takes each statement of a group that is not passed yet, with its lexer at the start. */
WC_MUST_CHECK enum wc_status cascades_take_statement(struct reader *reader,
                                                     const struct statement *statement,
                                                     struct wc_error *err);

/* Whether changes of that table can reach a captured one, so that its rows are needed. */
WC_MUST_CHECK enum wc_status cascades_need(struct reader *reader, const char *database,
                                           const char *table, bool *needs, struct wc_error *err);

/*
 * Reads the rows, and hands each to the feed as change, whose shape is the table's. *feed_failed
 * says that a failure is not of these rows.
 */
WC_MUST_CHECK enum wc_status cascades_deliver(struct reader *reader,
                                              const struct mapped_table *table,
                                              const struct rows *rows, struct change change,
                                              bool *feed_failed, struct wc_error *err);

/* After a table has become stale, or has been resynced. */
void cascades_forget_plans(struct cascades *cascades);
void cascades_free(struct cascades *cascades);

#endif
