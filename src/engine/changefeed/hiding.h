/*
 * Puts a changefeed's rows under the rules as they come, since they are staged on the target. The
 * result is a row as the source would have sent it if it had only what the rules leave.
 */
#ifndef WALCAP_ENGINE_CHANGEFEED_HIDING_H
#define WALCAP_ENGINE_CHANGEFEED_HIDING_H

#include "model/rules/rules.h"
#include "tables.h"

struct hiding_table;

/* schema and name are the source's. Borrows only settings. */
struct hiding_table *hiding_table_new(const struct settings *settings, const char *schema,
                                      const char *name, const struct table_def *target);

/* Safe on NULL. */
void hiding_table_free(struct hiding_table *table);

/*
 * Replaces the row by one that is lent until the next call. One that fails a filter becomes a
 * delete, or if its key could never pass, loses its table. A failure leaves it as it was.
 */
WC_MUST_CHECK enum wc_status hiding_table_take(struct hiding_table *table, struct mutation *row,
                                               struct wc_error *err);

#endif
