/* The planner's functions, for its own files and for the engines' DDL. */
#ifndef WALCAP_SQL_DDL_INTERNAL_H
#define WALCAP_SQL_DDL_INTERNAL_H

#include "dialect.h"

/* create.c */

/* Makes that schema of the target, if it lacks it. */
void plan_schema(struct plan *plan, const char *schema);
void plan_creation(struct plan *plan, const struct table_def *table, bool may_exist);
void plan_drop(struct plan *plan, const struct table_def *table);

/* Refuses a table whose place another of the source's has. A new one yields only to older ones. */
void refuse_namesake(struct plan *plan, const struct table_def *table, bool is_new);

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

/* lookup.c */

/* NULL if it has none. */
const struct column_def *column_by_number(const struct table_def *table, uint16_t number);

/* Likewise; what these look in may be NULL too. */
const struct type_def *type_by_oid(const struct table_def *table, uint32_t oid);
const struct type_member *member_by_number(const struct type_def *type, uint32_t number);

/* Whether values of the type so spelled can hold one of wanted. */
bool type_holds(const struct table_def *table, const char *spelled, const struct type_def *wanted);

/* One column, under the name that it has on the target until the plan renames it. */
struct label_column {
    const struct table_def *source;
    const struct table_def *target;
    const struct column_def *column;
    const char *table;
    const char *name;
};

/* labels.c: rewrites the rows that keep a changed enum or composite as text. */
void plan_relabelling(struct plan *plan, const struct schema_change *change,
                      const struct table_def *target);

/* ancestors.c */

/* The target's table for a source's ancestor, quoted. */
const char *quoted_ancestor(struct plan *plan, const struct ancestor *ancestor);

/* before may be NULL. */
bool has_same_ancestors(const struct table_def *before, const struct table_def *after);

/* Whether the ancestor has the name of target, which may be NULL. */
bool takes_name_of(struct plan *plan, const struct ancestor *ancestor,
                   const struct table_def *target);

/* Fails the plan, as the target has an ordinary table under the name of the table's parent. */
void refuse_plain_parent(struct plan *plan, const struct table_def *table,
                         const struct ancestor *parent);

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

void plan_alteration(struct plan *plan, const struct schema_change *change);

/* The columns and key of target alone. */
void plan_columns(struct plan *plan, const struct schema_change *change,
                  const struct table_def *target, bool is_detached);

/* Whether its new name is one that another column has until it is renamed. */
bool takes_name_of_other(const struct alteration *alteration, const struct step *step);

/* A has_type for an engine whose columns are described with a native_type. */
bool has_native_type(struct plan *plan, const struct column_def *target, const char *type);

/* Whether it is a type of text, bytes or JSON without a length. */
bool type_is_long(const char *type);

/* For ADD COLUMN. */
const char *added_column(struct plan *plan, const struct step *step);

/* Whether the value for older rows is likely a now(), which is no default for later ones. */
bool fill_is_momentary(const struct step *step);

/* conversion.c: whether the source keeps every value as it is, and so would this target. */
bool conversion_keeps_values(const struct plan *plan, const struct column_def *before,
                             const struct column_def *after);
bool conversion_is_implicit(const struct column_def *from, const struct column_def *to);

#endif
