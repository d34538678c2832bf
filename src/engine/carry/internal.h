/* One pass of carry_level, for the files of this folder. */
#ifndef WALCAP_ENGINE_CARRY_INTERNAL_H
#define WALCAP_ENGINE_CARRY_INTERNAL_H

#include "carry.h"
#include "engine/schema/sync.h"
#include "model/rules/ruling.h"
#include "sql/ddl/source_objects.h"

/* A table that both sides have. */
struct carried {
    const struct table_def *source;
    const struct table_def *target;
    struct ruling *ruling; /* of source; may be NULL */
    const char *quoted;    /* the target's */
    struct source_objects objects;
    const char *left_out; /* with commas between; NULL for nothing */
};

struct carrying {
    const struct carry *carry;
    struct plan plan;        /* on the target; its status is the pass's */
    struct plan source;      /* on the source */
    struct schema_sync sync; /* for its record, builds and troubles */
    struct carried *tables;
    size_t count;
    struct lookup by_name; /* the same, by the source's names */
};

/* The record's row of that name; else NULL. */
struct schema_row *carried_row(const struct schema_record *record, const char *name);

/* The name of the row for a column's default. */
const char *default_key(struct plan *plan, uint32_t table, const char *number);

/* The target's column for the source's at that index; else NULL. */
const struct column_def *carried_column(const struct carrying *self, const struct carried *table,
                                        size_t index);

/* The same, but NULL for a hidden column too. */
const struct column_def *shown_column(const struct carrying *self, const struct carried *table,
                                      size_t index);

/* Notes what has no equivalent on the target. */
void carried_leave_out(struct carrying *self, struct carried *table, const char *what);

enum attempt { ATTEMPT_MADE, ATTEMPT_UNSUITED, ATTEMPT_FAILED };

/*
 * Runs sql in a transaction, with then_run unless that is NULL. UNSUITED means that the server has
 * no such thing for these columns. Any other failure is a trouble of the pass.
 */
enum attempt carrying_attempt(struct carrying *self, const struct carried *table, const char *what,
                              const char *sql,
                              void (*then_run)(struct carrying *self, void *context),
                              void *context);

/* obstacles.c: drops all that came from the source, and adds to *count. */
WC_MUST_CHECK enum wc_status drop_foreign_keys(const struct carry *carry, size_t *count,
                                               struct wc_error *err);

/* columns.c */
void level_columns(struct carrying *self, struct carried *table);
void level_counter(struct carrying *self, const struct carried *table);

/* keys.c. Without makes, it only drops. */
void level_keys(struct carrying *carrying, bool makes);

/*
 * Lists a target's indexes and foreign keys in the columns below: those of the table $1 and the
 * foreign keys that refer to it, or with 0 all. Foreign keys come first.
 */
extern const char KEYS_SQL[];

enum {
    KEY_RECORDED, /* the name of its row in the record */
    KEY_NAME,
    KEY_TABLE_OID,
    KEY_SHAPE, /* by its columns' numbers, so that it outlasts renames */
    KEY_DROP,
    KEY_IS_FOREIGN,
    KEY_IS_VALID,
    KEY_HAS_EXPRESSION,
    KEY_WIDTH
};

/* The record's row for that key if it came from the source; else NULL. */
struct schema_row *key_row(const struct schema_record *record, const char *const *key);

#endif
