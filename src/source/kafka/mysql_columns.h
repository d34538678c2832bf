/*
 * A row's message tells no types, so the target's columns stand in for the source's. These give
 * them back what a row shows to be MySQL's, so that it is applied as mylogical would apply it.
 * Each returns whether it has changed def.
 */
#ifndef WALCAP_SOURCE_KAFKA_MYSQL_COLUMNS_H
#define WALCAP_SOURCE_KAFKA_MYSQL_COLUMNS_H

#include "event.h"
#include "sql/db.h"

/* For a zero date, and for bytes that go to a uuid or a PostGIS column. */
bool mysql_columns_retype(struct table_def *def, const struct members *members);

/* For a name that the target has shortened, or has in another case. */
bool mysql_columns_rename(const struct dialect *dialect, struct table_def *def,
                          const struct members *members);

#endif
