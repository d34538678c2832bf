/*
 * Watches the source's catalog for what pgoutput does not send. A sight of the catalog is ahead of
 * the stream, so its news are used in two steps. At once, they put in doubt each table whose rows
 * may have changed unseen. Once the stream has passed the sight, the other tables get its shapes,
 * and those in doubt are resynced.
 */
#ifndef WALCAP_SOURCE_PGLOGICAL_WATCH_H
#define WALCAP_SOURCE_PGLOGICAL_WATCH_H

#include "base/status.h"
#include "relation.h"
#include "walcap/source.h"

/* Zero it, and set the members down to context. */
struct watch {
    struct publisher *publisher;
    struct feed *feed;
    struct status *status;
    bool starts_at_copy;
    /* Called now and then during long work. */
    enum wc_status (*keep_alive)(void *context, struct wc_error *err);
    void *context;

    struct table_builder *builder;
    struct relations relations;
    struct sight sight;
    uint64_t news_lsn;  /* the stream must pass this before the sight is settled; 0 once it is */
    uint64_t types_lsn; /* the sight has the types of the commits up to here */
    uint32_t visible_xid;
    bool may_loop;
    bool recopies; /* --recopy is still to be done */
    int64_t look_due_ms;
    int64_t count_due_ms;
    uint64_t answering[WATCH_REQUESTS];
    struct lookup told; /* the warnings that were logged */
};

/* position is where the stream starts. Even on failure it must be released. */
WC_MUST_CHECK enum wc_status watch_start(struct watch *watch, struct converter *converter,
                                         uint64_t position, struct wc_error *err);
void watch_release(struct watch *watch);

/* All the others are for between transactions. This one takes a new sight. */
WC_MUST_CHECK enum wc_status watch_look(struct watch *watch, struct wc_error *err);

/* Makes sure of a sight that has that commit, or with only_types, of one that has its types. */
WC_MUST_CHECK enum wc_status watch_look_past(struct watch *watch,
                                             const struct transaction *transaction, bool only_types,
                                             struct wc_error *err);

/* Does what is due, now that the feed has every commit up to position. Cheap when nothing is. */
WC_MUST_CHECK enum wc_status watch_take_turn(struct watch *watch, uint64_t position,
                                             struct wc_error *err);

/* Stores what has changed, as of the feed's position. */
WC_MUST_CHECK enum wc_status watch_store(struct watch *watch, struct wc_error *err);

/*
 * Whether the node follows nothing but what the stream describes. That is so where the destination
 * is not meant to equal the source, or the source may not be the side that is right.
 */
bool watch_is_passive(const struct watch *watch);

/* Whether the changes of its family come under the name of a partitioned table. */
bool watch_goes_by_root(const struct watch *watch, const struct relation *relation);

/* Whether walcap may make, alter and fill the table at a time of its own choosing. */
bool watch_may_mend(const struct watch *watch, const struct relation *relation);

/* Whether the source has dropped it, or given it other parents, and the destination has not. */
bool watch_has_moved(const struct relation *relation);

/* Whether the destination has yet to get the table's present shape. */
bool watch_is_behind(const struct relation *relation);

/* For a doubt that no resync may settle: warns and clears it, or fails. lsn is past its cause. */
WC_MUST_CHECK enum wc_status watch_raise(struct watch *watch, struct relation *relation,
                                         uint64_t lsn, struct wc_error *err);

/* Logs a warning, unless it has logged the same before. */
WC_PRINTF(2, 3) void watch_warn(struct watch *watch, const char *format, ...);

/* The OID of the table at the top of its partitions, which may be its own. */
static inline uint32_t
root_of(const struct table_def *def)
{
    return def->ancestor_count > 0 ? def->ancestors[def->ancestor_count - 1].oid : def->oid;
}

/* The table as it is last known; NULL if it never was. */
static inline const struct table_def *
latest_def(const struct relation *relation)
{
    return relation->present ? relation->present->def : relation->def;
}

/* mend.c */

/* Sets may_loop. */
WC_MUST_CHECK enum wc_status mend_look_for_loop(struct watch *watch, struct wc_error *err);

/*
 * Goes on with a resync that was cut short, takes over the marks that no follower will serve, and
 * resyncs the tables whose rules have changed. has_history is false at a node's first start.
 */
WC_MUST_CHECK enum wc_status mend_resume(struct watch *watch, uint64_t position, bool has_history,
                                         struct wc_error *err);

/* Resyncs the tables in doubt, and whichever must be of the same moment. */
WC_MUST_CHECK enum wc_status mend_rows(struct watch *watch, struct wc_error *err);

/* Gives these tables their shapes of the sight, which the stream has passed. */
WC_MUST_CHECK enum wc_status mend_shapes(struct watch *watch, struct relation *const *relations,
                                         size_t count, struct wc_error *err);

/* upkeep.c: keeps walcap's own publication complete and harmless. Sets *has_altered. */
WC_MUST_CHECK enum wc_status upkeep_publication(struct watch *watch, bool *has_altered,
                                                struct wc_error *err);

#endif
