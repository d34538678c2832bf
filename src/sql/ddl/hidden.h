/* Keeps a plan from taking what would tell the values of a hidden column from the source. */
#ifndef WALCAP_SQL_DDL_HIDDEN_H
#define WALCAP_SQL_DDL_HIDDEN_H

#include "plan.h"

/* Removes the rows of those of the source's sequences that only hidden columns use. */
void drop_hidden_sequences(struct plan *plan, struct answer *sequences, size_t oid_place);

/*
 * Whether a partition of the source must stand alone on the target: its bounds are values of a
 * hidden column, or it hides other columns than its parent.
 */
bool rules_part_partition(struct plan *plan, uint32_t parent, uint32_t child);

#endif
