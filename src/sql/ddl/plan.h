/*
 * The statements that bring a target to some shape. They are planned from what the target has
 * now, so that the same plan can be run or printed, and is empty once it has been run.
 */
#ifndef WALCAP_SQL_DDL_PLAN_H
#define WALCAP_SQL_DDL_PLAN_H

#include "postgres/pg.h"
#include "schema.h"

/* After a failure, questions get empty answers, and status tells of the first. */
struct plan {
    const struct dialect *dialect;
    struct db *db;                      /* NULL where statements are only written out */
    const struct settings *settings;    /* may be NULL */
    const struct schema_source *source; /* may be NULL */
    bool runs;                          /* else its statements are for the user to run */
    bool is_loose;                      /* the source made the change before this transaction */
    struct wc_error *err;
    enum wc_status status;

    struct string_list statements;
    struct string_list emptying; /* to run first, if the rows are in the way of a reload */
    struct string_list tidying;  /* to run afterwards; these may fail */
    struct string_list notes;    /* to log once it has run */
    size_t early_count;          /* the first statements, which must commit before the rest */
    const char *manual_reason;   /* why only the user may run them; else NULL */

    struct pg source_pg;
    struct wc_buf allocations;
    struct wc_buf lists;
    struct wc_buf defs;
};

void plan_release(struct plan *plan);

/* Runs a statement on the target now, unless the plan has failed. */
void plan_run(struct plan *plan, const char *sql);

/* Text that these return lasts as long as the plan. */
void *plan_keep(struct plan *plan, void *memory);
WC_PRINTF(2, 3) const char *plan_text(struct plan *plan, const char *format, ...);
const char *plan_name(struct plan *plan, const char *name);
const char *plan_string(struct plan *plan, const char *text);

/* A table of the target. */
const char *plan_table(struct plan *plan, const char *schema, const char *name);

/* As db_place_for. Without a target, a table stays where it is. */
struct place plan_place_for(const struct plan *plan, const char *schema, const char *name);

/* The target's table for one of the source's, and the source's as logs name it. */
const char *plan_table_for(struct plan *plan, const struct table_def *table);
const char *plan_log_name(struct plan *plan, const struct table_def *table);

/* The unquoted name of the former. */
const char *plan_name_for(struct plan *plan, const struct table_def *table);

/* table, with the names that its columns have in target or else would get. target may be NULL. */
const struct table_def *plan_with_target_names(struct plan *plan, const struct table_def *table,
                                               const struct table_def *target);

/* As db_known_type, for the target. */
const char *plan_known_type(struct plan *plan, const char *type);

/* Appends item to list, which may be NULL, after a comma. list is then void. */
const char *plan_join(struct plan *plan, const char *list, const char *item);

/* The quoted names of those columns. */
const char *plan_names(struct plan *plan, const struct table_def *table, const uint16_t *indexes,
                       size_t count);

/* Adds a statement, unless the plan has the same already. */
#define plan_add(plan, ...) plan_add_to(plan, &(plan)->statements, __VA_ARGS__)
WC_PRINTF(3, 4)
void plan_add_to(struct plan *plan, struct string_list *list, const char *format, ...);

/* Fails the plan, unless it has failed already. */
WC_PRINTF(2, 3) void plan_refuse(struct plan *plan, const char *format, ...);

/* Fails it because only a new copy can give the target the table's rows. */
void plan_demand_copy(struct plan *plan, const struct table_def *table, const char *why);

enum { ANSWER_WIDTH = 8 };

/* A NULL is an empty text. */
struct answer {
    size_t count;
    const char *(*rows)[ANSWER_WIDTH];
};

/* Each is empty where there is nobody to ask. */
struct answer ask_target(struct plan *plan, size_t width, const char *sql,
                         const char *const *params);
struct answer ask_source(struct plan *plan, const char *sql, const char *const *params);

/* Whether a row starts with that text. */
bool answer_has(const struct answer *answer, const char *text);

bool has_source(const struct plan *plan);

/* See struct schema_source. */
bool brings_the_rest(const struct plan *plan);

/* The connection that ask_source has used. */
struct pg *plan_source_pg(struct plan *plan);

/* 0 if there is none. */
int source_version(struct plan *plan);

/* Whether a row of that quoted table meets the condition. */
bool target_has_row(struct plan *plan, const char *table, const char *condition);

/* NULL if it lacks the table. The plan owns it. */
const struct table_def *target_table(struct plan *plan, const char *schema, const char *name);

/* The same, by the source's name. */
const struct table_def *target_table_for(struct plan *plan, const char *schema, const char *name);

/* Renames or moves a table of a target with schemas, with its indexes and its sequences. */
void plan_table_move(struct plan *plan, struct place from, struct place to);

static inline bool
is_true(const char *field)
{
    return *field == 't' || *field == '1';
}

static inline bool
same(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

#endif
