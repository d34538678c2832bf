/* Makes the source's inventory that of the tables which the rules leave. */
#ifndef WALCAP_ENGINE_SCHEMA_HIDDEN_H
#define WALCAP_ENGINE_SCHEMA_HIDDEN_H

#include "inventory.h"

/*
 * The columns of queries/hidden.sql, which has a row for an object and a hidden column or filtered
 * table that it rests on. Its fate is one of:
 *
 *   dropped   it goes with an excluded column
 *   lost      it does not suit the mask, or would tell of the values
 *   broken    it is a constraint that the rule breaks, and HIDDEN_WHAT says which kind
 *   doubtful  it reads a masked column, and the target may or may not take it
 *   leaking   HIDDEN_OTHER is a materialized view whose rows come from it, with no rule for it
 */
enum {
    HIDDEN_CLASS,
    HIDDEN_ID,
    HIDDEN_FATE,
    HIDDEN_WHAT,
    HIDDEN_NAME,
    HIDDEN_TABLE,
    HIDDEN_OTHER, /* the second table that is concerned; else the first again */
    HIDDEN_COLUMN,
    HIDDEN_HOW,
    HIDDEN_IS_PORTABLE, /* other engines than PostgreSQL get the constraint too */
    HIDDEN_IS_NEW,
};

/*
 * After sync_choose: takes those items out, and lists the selected ones in withheld. Without
 * is_native, a materialized view counts as a table.
 */
void inventory_withhold(struct inventory *inventory, bool is_native);

#endif
