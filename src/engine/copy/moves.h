/*
 * After a change of --rename, gives a SQL target's tables their new names, and has the node
 * remember those in the same step. Where DDL cannot be rolled back, a note lists the moves first,
 * so that the run after a kill can finish them, whatever its own flags are.
 */
#ifndef WALCAP_ENGINE_COPY_MOVES_H
#define WALCAP_ENGINE_COPY_MOVES_H

#include "engine/patterns.h"
#include "engine/rule_note.h"

/* Adds the names of a table, unless it is NULL, and of its parents. */
void moves_add_table(struct table_names *names, const struct table_def *def);

/*
 * Outside a transaction, while settings->rules has its former. tables has the source's names of the
 * node's tables and their parents as of the target's rows, and may repeat one.
 */
WC_MUST_CHECK enum wc_status moves_make(const struct settings *settings, struct rule_home home,
                                        const struct table_names *tables, struct wc_error *err);

/* Finishes what a kill has cut short, if anything. */
WC_MUST_CHECK enum wc_status moves_finish(struct rule_home home, struct wc_error *err);

#endif
