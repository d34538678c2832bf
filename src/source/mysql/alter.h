/* What an ALTER TABLE does to a table of a given shape. */
#ifndef WALCAP_SOURCE_MYSQL_ALTER_H
#define WALCAP_SOURCE_MYSQL_ALTER_H

#include "statement.h"

/* Comes first. Removes the clauses that did nothing, and completes the others' columns. */
void alter_resolve(struct alter *alter, const struct table_shape *shape);

/* Why its effect on the rows is not certain, to follow "the statement"; NULL if it is. */
const char *alter_doubt(const struct alter *alter, const struct table_shape *shape);

/*
 * held is the shape that the columns' origins refer to, or NULL. Unless that is whole, it learns of
 * each older column that a clause names.
 */
void alter_apply(const struct alter *alter, struct table_shape *shape, struct table_shape *held);

/* Whether a shape may be another after it. */
bool alter_changes_shape(const struct alter *alter);

#endif
