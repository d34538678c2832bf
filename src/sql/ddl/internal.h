#ifndef WALCAP_SQL_DDL_INTERNAL_H
#define WALCAP_SQL_DDL_INTERNAL_H

#include "plan.h"

/* create.c */

/* Makes that schema of the target, if it lacks it. */
void plan_schema(struct plan *plan, const char *schema);
void plan_creation(struct plan *plan, const struct table_def *table, bool may_exist);
void plan_drop(struct plan *plan, const struct table_def *table);

/* Renames or moves a TABLE or a TYPE. */
void plan_move(struct plan *plan, const char *kind, const char *schema, const char *name,
               const char *new_schema, const char *new_name);

/* The columns' definitions. Those that nullable names, if it is not NULL, go without NOT NULL. */
const char *column_list(struct plan *plan, const struct table_def *table,
                        const struct answer *nullable);

/* The type that walcap gives the column on this target. */
const char *column_type(struct plan *plan, const struct table_def *table,
                        const struct column_def *column);

/* NULL if the table has none that this target can keep up. */
const char *primary_key_clause(struct plan *plan, const struct table_def *table);

/* A statement that indexes the key, where that is not the primary key; else NULL. */
const char *key_index_statement(struct plan *plan, const struct table_def *table);

/* Whether the selection takes the last of these tables, whose ancestors the others are. */
bool is_selected(const struct plan *plan, const struct ancestor *names, size_t count);

/* The same for a table of the source, by the ancestors that it has there now. */
bool is_selected_on_source(struct plan *plan, const char *schema, const char *name);

/* types.c: only PostgreSQL itself is given the users' types. before may be NULL. */
void plan_types(struct plan *plan, const struct table_def *before, const struct table_def *after);

/* Drops those that neither database has a use for any more. after may be NULL. */
void plan_unused_types(struct plan *plan, const struct table_def *before,
                       const struct table_def *after);

/* Each gives NULL where there is none; what it looks in may be NULL too. */
const struct type_def *type_by_oid(const struct table_def *table, uint32_t oid);
const struct type_member *member_by_number(const struct type_def *type, uint32_t number);

/* Whether values of the type so spelled can hold one of wanted. */
bool type_holds(const struct table_def *table, const char *spelled, const struct type_def *wanted);

/* labels.c: rewrites the rows that keep a changed enum or composite as text. */
void plan_relabelling(struct plan *plan, const struct schema_change *change,
                      const struct table_def *target);

/* partitions.c */

/* Makes the table as a partition, and its ancestors. False if it is to stand alone. */
bool plan_partition(struct plan *plan, const struct table_def *table);

/* Whether target is partitioned, and has the name of one of the table's ancestors. */
bool is_parent_of(struct plan *plan, const struct table_def *target, const struct table_def *table);

/* Takes target from a parent that it has left. Returns whether it does. */
bool plan_detachment(struct plan *plan, const struct schema_change *change,
                     const struct table_def *target);

/* Gives target the ancestors that the table has after. before may be NULL. */
void plan_lineage(struct plan *plan, const struct table_def *before, const struct table_def *after,
                  const struct table_def *target);

/* For a table that leaves them: drops those that the source has dropped, if it was their last. */
void plan_unused_ancestors(struct plan *plan, const struct table_def *table);

/* Drops a partitioned table of its name that has no partitions left. Returns whether it does. */
bool plan_drop_of_empty_parent(struct plan *plan, const struct table_def *table);

/* alter.c */

/* What is still to do for one column. */
struct step {
    const struct column_def *before; /* NULL if it is added */
    const struct column_def *after;  /* NULL if it is dropped */
    const struct column_def *target; /* NULL if it is still to be added */
    const char *type;                /* that it is to be given; else NULL */
    const char *fill;                /* a literal for the rows older than an added one, or NULL */
    bool renames;
    bool changes_null;
    bool stops_generating;
};

struct alteration {
    const struct schema_change *change;
    const struct table_def *target;
    const char *table; /* the target's, quoted */
    bool is_detached;  /* by an earlier statement of the plan */
    size_t count;
    struct step *steps; /* the dropped columns first */
    bool drops_primary;
    const char *new_primary; /* the clause, or NULL */
};

void plan_partial_alteration(struct plan *plan, const struct schema_change *change);
/* NULL if it has none. */
const struct column_def *column_by_number(const struct table_def *table, uint16_t number);

void plan_alteration(struct plan *plan, const struct schema_change *change);

/* The columns and key of target alone. */
void plan_columns(struct plan *plan, const struct schema_change *change,
                  const struct table_def *target, bool is_detached);

/* Whether its new name is one that another column has until it is renamed. */
bool takes_name_of_other(const struct alteration *alteration, const struct step *step);

/* Whether MySQL takes a default for it only as an expression. */
bool type_is_long(const char *type);

/* For ADD COLUMN. */
const char *added_column(struct plan *plan, const struct step *step);

/* Whether the value for older rows is likely a now(), which is no default for later ones. */
bool fill_is_momentary(const struct step *step);

/* conversion.c: whether the source keeps every value as it is, and so would this target. */
bool conversion_keeps_values(const struct plan *plan, const struct column_def *before,
                             const struct column_def *after);
bool conversion_is_implicit(const struct column_def *from, const struct column_def *to);

/* One file for each family of engines. */
void postgresql_alter(struct plan *plan, const struct alteration *alteration);
void mysql_alter(struct plan *plan, const struct alteration *alteration);
void sqlite_alter(struct plan *plan, const struct alteration *alteration);

/*
 * No event tells of NO INHERIT, and a change must not reach a table that the source has set free.
 * Without source_oid, frees all its children. Returns whether the table leaves a parent.
 */
bool postgresql_disinherit(struct plan *plan, const struct table_def *target, uint32_t source_oid);

/* Frees the table of the foreign keys, views and children that refer to it. */
void postgresql_drop_referrers(struct plan *plan, const struct table_def *target);

/* The topmost partitioned table above that one, or else itself, quoted. */
const char *postgresql_root(struct plan *plan, const struct table_def *target);

/* The column's definition with that type, and what else it has now. */
const char *mysql_redefine(struct plan *plan, const struct table_def *target,
                           const struct column_def *column, const char *type);

#endif
