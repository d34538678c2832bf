/*
 * An engine's part in following a source's schema. The planner in this folder finds what is to be
 * done, and the engine's functions add the statements to the plan.
 */
#ifndef WALCAP_SQL_DDL_DIALECT_H
#define WALCAP_SQL_DDL_DIALECT_H

#include "plan.h"

struct alteration;
struct label_column;
struct sequence_setter;
struct step;

/* For an engine that attaches partitions to their parents. See ancestors.c. */
struct partition_planner {
    bool (*create)(struct plan *plan, const struct table_def *table);
    bool (*is_parent_of)(struct plan *plan, const struct table_def *target,
                         const struct table_def *table);
    bool (*detach)(struct plan *plan, const struct schema_change *change,
                   const struct table_def *target);
    void (*attach)(struct plan *plan, const struct table_def *before, const struct table_def *after,
                   const struct table_def *target);
    void (*drop_unused_ancestors)(struct plan *plan, const struct table_def *table);
    bool (*drop_empty_parent)(struct plan *plan, const struct table_def *table);
};

/* The first group of members is required. Any other may be left out. */
struct ddl_dialect {
    /* Adds the statements for the steps of the columns, and for a new primary key. */
    void (*alter)(struct plan *plan, const struct alteration *alteration);

    /* Whether the target's column has that type, which column_type gave. */
    bool (*has_type)(struct plan *plan, const struct column_def *target, const char *type);

    /* Lists the target's sequences or counters, and moves one of them on. See sequences.h. */
    struct answer (*list_sequences)(struct plan *plan);
    void (*set_sequence)(struct sequence_setter *setter, const char *const *row);

    const char *exact_text_type; /* a cast to it gives text that compares byte by byte */
    const char *find_function;   /* (text, part) gives the place of the part, or 0 */

    /* Syntax. */
    const char *table_options; /* follows the columns of CREATE TABLE */
    bool needs_a_column;       /* in every table */
    bool lacks_index_if_not_exists;
    bool long_default_is_expression; /* see type_is_long */
    bool keeps_decimals_as_text;

    /* Whether the column must be of the long text type, for all that its table has to fit a row. */
    bool (*overflows_row)(const struct table_def *table, const struct column_def *column);

    /* What CREATE INDEX names for the quoted column, if that is not always the column itself. */
    const char *(*index_part)(struct plan *plan, const char *name, const char *type);

    /* Whether this server ignores the case of tables' names, where that is a setting. */
    bool (*ignores_table_case)(struct plan *plan);

    /* Renames a table where only the case of its letters changes. Both names are quoted. */
    void (*change_case)(struct plan *plan, const char *from, const char *to, const char *name);

    /* Whether a generated column's expression differs from the source's. */
    bool (*expression_differs)(struct plan *plan, const struct alteration *alteration,
                               const struct step *step);

    /* Adds the source's new labels to an enum that the user gave the target's column. */
    void (*add_labels)(struct plan *plan, const struct label_column *place,
                       const struct type_def *type);

    /* The kind of the target's relation of the table's name, as in pg_class.relkind; else 0. */
    char (*relation_kind)(struct plan *plan, const struct table_def *table);

    /* Renames those of a table's indexes and sequences whose names are taken in that schema. */
    void (*rename_clashing_parts)(struct plan *plan, struct place table, const char *schema);

    /* Frees a table that is to be dropped of the foreign keys, views and children that hold it. */
    void (*drop_referrers)(struct plan *plan, const struct table_def *target);

    /* Makes and alters the user's types of a table. before may be NULL. */
    void (*follow_types)(struct plan *plan, const struct table_def *before,
                         const struct table_def *after);

    /* Drops those that neither database has a use for any more. after may be NULL. */
    void (*drop_unused_types)(struct plan *plan, const struct table_def *before,
                              const struct table_def *after);

    const struct partition_planner *partitions;
    /* Required unless the engine keeps_source_types. See objects.h. */
    const struct object_dialect *objects;

    /* Before a reload, alter plans the emptying, which runs only if the rows are in the way. */
    bool empties_on_demand;

    /* Sets up the session for DDL. Returns the statement that restores it, or NULL. */
    const char *(*enter)(struct plan *plan);

    /* Keeps other connections from making the same schema or type until the transaction ends. */
    const char *lock_sql;
    bool (*is_in_transaction)(struct db *db); /* required with lock_sql */

    /* Whether each of a plan's early statements may have a transaction around it. */
    bool (*wraps_early_statements)(struct db *db);

    /*
     * Lists what will fire although the session acts as a replica: its kind, its name, its table,
     * and whether the right to set session_replication_role would silence it.
     */
    const char *triggers_sql;

    /* Each does the work of the schema_ function of its name. */
    void (*refuse_triggers)(struct plan *plan, const struct table_def *target);
    void (*refuse_cascades)(struct plan *plan, const char *oids); /* required with counts_writes */
    void (*blame_policies)(struct plan *plan, const struct table_def *target);
    void (*suspend_foreign_keys)(struct plan *plan, const struct table_def *table,
                                 struct string_list *dropped);
    void (*restore_foreign_keys)(struct plan *plan, const struct string_list *dropped);
};

#endif
