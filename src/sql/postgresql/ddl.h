/* PostgreSQL's DDL. Most functions are the member of struct ddl_dialect of their name. */
#ifndef WALCAP_SQL_POSTGRESQL_DDL_H
#define WALCAP_SQL_POSTGRESQL_DDL_H

#include "sql/ddl/internal.h"

enum { ADDS_LABELS_IN_TRANSACTIONS = 120000 };

extern const struct partition_planner postgresql_partitions;
extern const char POSTGRESQL_TRIGGERS_SQL[];

void postgresql_alter(struct plan *plan, const struct alteration *alteration);
bool postgresql_expression_differs(struct plan *plan, const struct alteration *alteration,
                                   const struct step *step);
void postgresql_drop_referrers(struct plan *plan, const struct table_def *target);
char postgresql_relation_kind(struct plan *plan, const struct table_def *table);
const char *postgresql_enter(struct plan *plan);
struct answer postgresql_list_sequences(struct plan *plan);
void postgresql_set_sequence(struct sequence_setter *setter, const char *const *target);
void postgresql_follow_types(struct plan *plan, const struct table_def *before,
                             const struct table_def *after);
void postgresql_drop_unused_types(struct plan *plan, const struct table_def *before,
                                  const struct table_def *after);
void postgresql_refuse_triggers(struct plan *plan, const struct table_def *target);
void postgresql_refuse_cascades(struct plan *plan, const char *oids);
void postgresql_blame_policies(struct plan *plan, const struct table_def *target);
void postgresql_suspend_foreign_keys(struct plan *plan, const struct table_def *table,
                                     struct string_list *dropped);
void postgresql_restore_foreign_keys(struct plan *plan, const struct string_list *dropped);

struct alter_style {
    const char *generation_word;                  /* follows DROP to make a column ordinary */
    bool (*needs_using)(const struct step *step); /* to give the column its new type */
};

/* Alters all but the primary key. */
void postgresql_alter_columns(struct plan *plan, const struct alteration *alteration,
                              const struct alter_style *style);

/*
 * No event tells of NO INHERIT, and a change must not reach a table that the source has set free.
 * Without source_oid, frees all its children. Returns whether the table leaves a parent.
 */
bool postgresql_disinherit(struct plan *plan, const struct table_def *target, uint32_t source_oid);

/* The topmost partitioned table above that one, or else itself, quoted. */
const char *postgresql_root(struct plan *plan, const struct table_def *target);

#endif
