/* Keeps a plan from taking what would tell the values of a hidden column from the source. */
#ifndef WALCAP_SQL_DDL_HIDDEN_H
#define WALCAP_SQL_DDL_HIDDEN_H

#include "plan.h"

/* Removes the rows of those of the source's sequences that only hidden columns use. */
void drop_hidden_sequences(struct plan *plan, struct answer *sequences, size_t oid_place);

/* Whether the bounds of that partition on the source are values of a hidden column. */
bool has_hidden_partition_key(struct plan *plan, uint32_t parent, uint32_t child);

#endif
