/* Gives a target's tables the shapes of the source's. */
#ifndef WALCAP_SQL_DDL_SCHEMA_H
#define WALCAP_SQL_DDL_SCHEMA_H

#include "sql/db.h"
#include "walcap/change.h"

/* What only the source can tell. Zeroed where there is no PostgreSQL source to ask. */
struct schema_source {
    bool reachable;
    const char *dsn;
    int64_t timeout_ms;
    struct pg *pg;             /* an open connection to use; else NULL */
    bool brings_the_rest;      /* the caller gives tables their indexes, defaults and the like */
    const struct rules *rules; /* for the calls that take no settings; may be NULL */
};

/*
 * Makes the table, and the schema, types and parents that it needs, with its columns, NOT NULL and
 * primary key. Logs what the source's table has besides.
 */
WC_MUST_CHECK enum wc_status schema_create_table(struct db *db, const struct table_def *table,
                                                 const struct schema_source *source,
                                                 struct wc_error *err);

/* For a partition that the target has already: sees that its rows will show in its parents. */
WC_MUST_CHECK enum wc_status schema_adopt_table(struct db *db, const struct table_def *table,
                                                const struct schema_source *source,
                                                struct wc_error *err);

/* Drops the target's table for it, if there is one. */
WC_MUST_CHECK enum wc_status schema_drop_table(struct db *db, const struct table_def *table,
                                               struct wc_error *err);

/* One schema event. One of the two may be NULL. */
struct schema_change {
    const struct table_def *before;
    const struct table_def *after;
    unsigned flags; /* the change's; with CHANGE_LOOSE a new table may have rows on the target */
    bool alone;     /* no transaction is open, and all before it is committed with its position */
};

/*
 * Follows it as --on-ddl says, or fails with the statement to run by hand. A change that the target
 * has already, by hand or before a crash, is passed over.
 *
 * Unless it is alone, it runs in the caller's transaction, which must end with the source's. There
 * it may give WC_RUN_ALONE, having done nothing: the caller commits what came before it, even half
 * of a source's transaction, and calls again with alone set. So a stop leaves the target just where
 * the statement fits. After an event that ran alone, the caller commits its position before the
 * next. Where the target's own state kept it from following, the cause is WC_CAUSE_IN_THE_WAY.
 */
WC_MUST_CHECK enum wc_status schema_follow(struct db *db, const struct schema_change *change,
                                           const struct settings *settings,
                                           const struct schema_source *source,
                                           struct wc_error *err);

/* Appends the statements for it, each ending in ";\n", for a target that has the shape before. */
WC_MUST_CHECK enum wc_status schema_put_statements(const struct dialect *dialect,
                                                   const struct schema_change *change,
                                                   struct wc_buf *out, struct wc_error *err);

/*
 * For a reload on PostgreSQL, where the session cannot act as a replica. Drops the foreign keys
 * that refer to the table's family, if the role may make them again, and adds them to *dropped.
 * Each is a line of text, which the caller keeps until it has restored them.
 */
WC_MUST_CHECK enum wc_status schema_suspend_foreign_keys(struct db *db,
                                                         const struct table_def *table,
                                                         struct string_list *dropped,
                                                         struct wc_error *err);
WC_MUST_CHECK enum wc_status
schema_restore_foreign_keys(struct db *db, const struct string_list *dropped, struct wc_error *err);

/* Fails, naming the keys that cascade to these tables of PostgreSQL. oids has commas between. */
WC_MUST_CHECK enum wc_status schema_refuse_cascades(struct db *db, const char *oids,
                                                    struct wc_error *err);

/* For a row that was not found: WC_REJECTED if row-level security applies to its table. */
WC_MUST_CHECK enum wc_status schema_blame_policies(struct db *db, const struct table_def *target,
                                                   struct wc_error *err);

/*
 * After db_act_as_replica: warns of the triggers and cascades that will fire all the same, other
 * than those that carried has too, unless that is NULL.
 */
WC_MUST_CHECK enum wc_status
schema_warn_of_triggers(struct db *db, const struct schema_source *carried, struct wc_error *err);

/* After db_act_as_replica: fails if PostgreSQL would fire what it does not fire for a replica. */
WC_MUST_CHECK enum wc_status schema_refuse_triggers(struct db *db, const struct table_def *target,
                                                    struct wc_error *err);

/* All zeros moves every sequence, and warns of one that cannot be set. Any hook may be NULL. */
struct sequence_options {
    const struct string_list *only; /* these OIDs of the source's, without a look at any rows */
    bool only_looks;                /* at the source's values, and at no rows either */
    bool mirrors; /* rows that the source has past its own sequence do not count */
    void *context;
    /* Whether the one with that OID on the source is level already. */
    bool (*is_level)(void *context, const char *oid);
    /* Whether the sequence is where walcap left it. It may then also move back to the source's. */
    bool (*is_as_set)(void *context, const char *name, int64_t value);
    /* For each that was moved, or with only_looks would be. */
    void (*note_set)(void *context, const char *name, int64_t value);
    void (*note_trouble)(void *context, const char *trouble);
    size_t count; /* set to how many the target has */
};

/* Moves the target's sequences past the source's, and past its own rows. */
WC_MUST_CHECK enum wc_status schema_set_sequences(struct db *db, const struct settings *settings,
                                                  const struct schema_source *source,
                                                  struct sequence_options *options,
                                                  struct wc_error *err);

#endif
