/*
 * What a node knows of a table as of its position. It is stored in bus_push_layout: on a SQL
 * target, or else wherever the node's position is stored, if anywhere. A row is stored before its
 * commit is delivered, and counts once the position has passed that.
 */
#ifndef WALCAP_SOURCE_PGLOGICAL_RELATION_H
#define WALCAP_SOURCE_PGLOGICAL_RELATION_H

#include <uthash.h>

#include "sight.h"

struct db;

struct relation {
    uint32_t oid;
    struct layout *layout; /* NULL until the destination has had the table */
    struct table_def *def; /* as the destination has it; NULL likewise, or if it is not known */
    struct stamps stamps;  /* at the last sight; but links as the destination has them */
    char *doubt;           /* why its rows may differ from the source's; else NULL */
    char *resynced;        /* the snapshot of its last resync; else NULL */
    bool is_refiled;       /* it has a new file, which no TRUNCATE has explained yet */

    /* These are not stored. */
    bool unstored;
    struct table_def *ruled;        /* def under its rules, if DDL has since changed those */
    struct snapshot snapshot;       /* resynced, parsed */
    const struct sighting *present; /* in the last sight; NULL if it is gone */
    struct table *table;            /* for its rows; NULL until it is needed */
    size_t staged;                  /* from 1: its last version in the transaction at work */
    int64_t writes;                 /* by the source's statistics, if it is LEVELLED */
    UT_hash_handle hh;
};

/* Set publisher, and zero the rest. */
struct relations {
    const struct publisher *publisher;
    struct relation *by_oid;
    struct wc_buf forgotten; /* u32 OIDs, until that is stored */
    bool is_volatile;        /* the node stores nothing */
    uint64_t withheld_until; /* no resync has seen a later commit */
};

#define EACH_RELATION(each, all)                                                                   \
    for (struct relation * (each) = (all)->by_oid; (each); (each) = (each)->hh.next)

/* NULL if there is none. */
struct relation *relation_find(const struct relations *relations, uint32_t oid);

/* Makes it if there is none. */
struct relation *relation_enter(struct relations *relations, uint32_t oid);
void relation_forget(struct relations *relations, struct relation *relation);
void relations_release(struct relations *relations);

/* Notes that the destination has the table in that shape. */
void relation_adopt(struct relation *relation, const struct sighting *sighting);
void relation_set_resynced(struct relations *relations, struct relation *relation,
                           const char *snapshot);

/* The first reason stays. */
WC_PRINTF(2, 3) void relation_doubt(struct relation *relation, const char *format, ...);
void relation_clear_doubt(struct relation *relation);

/* Whether the table's resync has what that transaction did to it. */
bool relation_withholds(const struct relation *relation, const struct transaction *transaction);

/* Leaves *out NULL where the node stores nothing. */
WC_MUST_CHECK enum wc_status relations_open_database(const struct relations *relations,
                                                     struct db **out, struct wc_error *err);

/* As of position. *begun is false, with none, if the node has no history. */
WC_MUST_CHECK enum wc_status relations_load(struct relations *relations, uint64_t position,
                                            bool *begun, struct wc_error *err);

bool relations_are_stored(const struct relations *relations);

/* Stores what has changed, as of the commit at lsn. */
WC_MUST_CHECK enum wc_status relations_store(struct relations *relations, uint64_t lsn,
                                             struct wc_error *err);

/* Begins the history anew, with the followed tables of a sight that is as of since. */
WC_MUST_CHECK enum wc_status relations_begin(struct relations *relations, const struct sight *sight,
                                             uint64_t since, struct wc_error *err);

#endif
