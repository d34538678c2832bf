/*
 * An online schema change of MySQL fills a work table, such as _person_new, with the rows of the
 * table that it rebuilds. So that table's rules must hold for it too.
 */
#ifndef WALCAP_WORK_TABLE_H
#define WALCAP_WORK_TABLE_H

#include "model/definition.h"

enum { MOST_WORK_UNDERSCORES = 4, WORK_NAME_SIZE = 260 };

/* Room for with_rebuilt_table. */
struct work_table {
    struct table_def def;
    struct ancestor rebuilt[MOST_WORK_UNDERSCORES];
    char name[WORK_NAME_SIZE];
};

/* Of a work table, a definition in room that inherits from the rebuilt one; else table itself. */
const struct table_def *with_rebuilt_table(const struct table_def *table, struct work_table *room);

#endif
