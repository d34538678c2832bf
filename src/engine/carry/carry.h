/*
 * Gives a PostgreSQL target the indexes, foreign keys, defaults, counters and comments of a source
 * of another engine. A record on the target says which of its objects came from there, and no other
 * is ever changed or dropped.
 */
#ifndef WALCAP_ENGINE_CARRY_CARRY_H
#define WALCAP_ENGINE_CARRY_CARRY_H

#include "sql/ddl/schema.h"

struct carry {
    const struct settings *settings;
    int64_t node;
    struct db *target;
    bool copies_all; /* else only counters that the target has are set */
    bool names_all;  /* that is left out, and not only what is new */
    bool analyzes;
    bool rechecks; /* the foreign keys that are there, which a replica's writes have passed by */

    /* May be NULL. Called about five times a second while indexes are built. */
    enum wc_status (*tick)(void *context, struct wc_error *err);
    void *context;
};

/* Whether the engines of --source and the target are such a pair. The calls below need one. */
bool carry_applies(const struct settings *settings, const struct db *target);

/*
 * Outside a transaction, levels the tables' objects with the source's present definitions. It does
 * all that it can before it fails for what it could not. A table that the target lacks is passed
 * over, as is an object on a column that it lacks.
 */
WC_MUST_CHECK enum wc_status carry_level(const struct carry *carry, struct wc_error *err);

/* The same, but only drops the keys that the source no longer has. For before a copy. */
WC_MUST_CHECK enum wc_status carry_drop_stale(const struct carry *carry, struct wc_error *err);

/*
 * For before rows are written. The source's rows need not obey its foreign keys, so where the role
 * cannot turn them off, this drops them until the next carry_level.
 */
WC_MUST_CHECK enum wc_status carry_suspend_foreign_keys(const struct carry *carry,
                                                        struct wc_error *err);

/*
 * The source took the row that the target has refused, so a key from the source that cause names is
 * not of the row's time. With drops, outside a transaction, it goes until the next carry_level.
 */
WC_MUST_CHECK enum wc_status carry_find_obstacle(const struct carry *carry, const char *cause,
                                                 bool drops, bool *found, struct wc_error *err);

/* As schema_follow. It drops keys that are in the way, and records the defaults that it makes. */
WC_MUST_CHECK enum wc_status carry_follow(const struct carry *carry,
                                          const struct schema_change *change,
                                          const struct schema_source *source, struct wc_error *err);

#endif
