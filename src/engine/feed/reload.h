/*
 * Resyncs for a source that knows its tables by name, and has handed the feed exactly what a view
 * sees. The stream waits meanwhile. All calls are made between transactions.
 */
#ifndef WALCAP_ENGINE_FEED_RELOAD_H
#define WALCAP_ENGINE_FEED_RELOAD_H

#include "engine/copy/copy.h"

/* Connects to the database whose position the node goes on from. */
WC_MUST_CHECK enum wc_status feed_open_state(const struct feed *feed, struct db **out,
                                             int64_t *node, struct wc_error *err);

/* Adds both tables of each foreign key that fires on a SQL target, among the source's tables. */
WC_MUST_CHECK enum wc_status feed_read_ties(const struct feed *feed, const char *schema,
                                            const struct string_list *tables,
                                            struct string_list *pairs, struct wc_error *err);

/*
 * The table as a SQL target has it, which the caller frees; else NULL. Where the target's DDL goes
 * by the source's names, a column that stands for one of columns has that name.
 */
WC_MUST_CHECK enum wc_status feed_describe(const struct feed *feed, const char *schema,
                                           const char *name, const struct string_list *columns,
                                           struct table_def **out, struct wc_error *err);

struct reshape_step {
    const struct table_def *before; /* one of these may be NULL */
    const struct table_def *after;
    bool may_exist;       /* on a SQL target it may be missing too, and is then made */
    bool may_empty;       /* its rows need not fit the new shape */
    bool ends_former;     /* it takes the table from the node's former rules to the new ones */
    bool has_former_name; /* a stream gets it under the former --rename */
};

/* The caller then calls feed_commit. After a kill, the same step can be taken again. */
WC_MUST_CHECK enum wc_status feed_reshape(struct feed *feed, const struct reshape_step *step,
                                          uint64_t lsn, struct wc_error *err);

/*
 * Gives a SQL target the view's rows by writing those that differ, and any other destination a
 * reload of each table. They are durable once it returns. It wraps the view in the rules.
 */
WC_MUST_CHECK enum wc_status feed_reload(struct feed *feed, struct copy_view **view, uint64_t lsn,
                                         struct wc_error *err);

#endif
