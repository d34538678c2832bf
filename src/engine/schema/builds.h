/* Runs the statements of a pass that read whole tables, on connections of their own. */
#ifndef WALCAP_ENGINE_SCHEMA_BUILDS_H
#define WALCAP_ENGINE_SCHEMA_BUILDS_H

#include "sync.h"

struct build {
    char *key; /* of its item; what the log calls it */
    char *sql;
    char *origin; /* for the record, if the statement makes the item itself; else NULL */
    uint64_t digest;
    bool is_index; /* CREATE INDEX on PostgreSQL */
    bool is_refresh;
    bool is_quiet; /* the log does not list it */
    struct wc_error outcome;
};

/* Appends a copy to a list of them. */
void builds_add(struct wc_buf *list, const struct build *build);

/* Whether the list has an index, or with any_build anything. */
bool builds_have_index(const struct wc_buf *list, bool any_build);

void builds_discard(struct wc_buf *list);

struct builds_config {
    size_t threads;
    /* Indexes are built concurrently, and a build gives way to a statement of walcap's own. */
    bool is_beside_writes;
    void *context;
    /* Called about five times a second. A failure cancels the builds. May be NULL. */
    enum wc_status (*tick)(void *context, struct wc_error *err);
    /* Whether the source has refreshed a view since the pass. May be NULL. */
    bool (*are_refreshes_outdated)(void *context);
    bool fails_if_cut_off; /* with WC_RETRY, for a caller that makes no further pass */
};

/*
 * Runs sync's builds and empties that list. Each outcome goes to the record or to failed_builds,
 * except that a build which gave way is left for the next pass to ask for again.
 */
WC_MUST_CHECK enum wc_status builds_run(struct schema_sync *sync,
                                        const struct builds_config *config, struct wc_error *err);

#endif
