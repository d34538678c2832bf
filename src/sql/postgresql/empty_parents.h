/*
 * Brings a partitioned table up to date when it gets a partition again. Schema changes are reported
 * for partitions only, so a parent has missed those that were made while it had none.
 */
#ifndef WALCAP_SQL_POSTGRESQL_EMPTY_PARENTS_H
#define WALCAP_SQL_POSTGRESQL_EMPTY_PARENTS_H

#include "ddl.h"

enum { HAS_PARTITIONS = 100000, HAS_PARTITIONED_KEYS = 110000 };

/* A table of the target, under the name that it has before the plan. */
struct relation {
    char kind; /* 0 if it is not there */
    const char *oid;
    const char *schema;
    const char *name;
    const char *parent; /* its OID; empty if it is no partition */
    const char *parent_name;
    bool has_children;
    bool has_one_child;
};

/* One of the table's ancestors, and how the level below hangs from it. */
struct level {
    const struct ancestor *source;
    struct relation target;
    const char *quoted;
    const char *model; /* the OID of the nearest that is there, whose checks it has; or NULL */
    const char *bound; /* NULL if the level below is attached already */
    const char *key;   /* NULL if it is there already */
    bool has_primary;
    bool is_parted_by_rules;
    bool is_updated; /* by the plan, so that the target's description of it is out of date */
    bool gains_primary;
    bool loses_primary;
};

/* levels are the table's ancestors, its parent first. */
void update_empty_parents(struct plan *plan, const struct table_def *table, struct level *levels,
                          size_t count);

/* Whether the quoted table, or one below it, had partitions and now has none. */
bool has_lost_partitions(struct plan *plan, const char *root);

/* The columns that may be NULL in the source's ancestor, though its partitions may be stricter. */
struct answer nullable_columns(struct plan *plan, const struct table_def *table,
                               const struct level *level);

/* Gives the parent's family the columns that only the table has. */
void add_missing_columns(struct plan *plan, const struct table_def *table,
                         const struct table_def *parent);

/* The target's table for the level; NULL if it is still to be made. */
const struct table_def *describe_level(struct plan *plan, const struct level *level);

#endif
