/*
 * Keeps a node's rules on the tables and columns that pgoutput's DDL renames. Relations have the
 * source's own definitions, whose column numbers are the catalog's, so pins hold for them.
 */
#ifndef WALCAP_SOURCE_PGLOGICAL_HIDING_H
#define WALCAP_SOURCE_PGLOGICAL_HIDING_H

#include "model/rules/ruling.h"
#include "watch.h"

/*
 * Each pins what the rules match in the table's next shape, and puts the table in doubt if they
 * then make something else of its earlier rows. before may be NULL.
 */
void hiding_take_sight(struct watch *watch, struct relation *relation);
void hiding_take_description(struct watch *watch, struct relation *relation,
                             const struct table_def *before,
                             const struct column_matching *matching);

/* The definition as the destination has it, which the caller frees. relation may be NULL. */
struct table_def *hiding_delivered(const struct watch *watch, const struct relation *relation,
                                   const struct table_def *def);

/*
 * Replaces its layout and def by copies that may be stored, which the caller frees. They lack what
 * older rows have in a hidden column.
 */
void hiding_blank(const struct rules *rules, struct relation *relation);

#endif
