/* A PostgreSQL source in one snapshot, which a leading connection holds for the workers. */
#ifndef WALCAP_ENGINE_COPY_PG_VIEW_H
#define WALCAP_ENGINE_COPY_PG_VIEW_H

#include "copy.h"
#include "engine/schema/lookup.h"
#include "postgres/catalog/catalog.h"

/* A copy_table's own. */
struct pg_table {
    struct table *table;
    uint32_t filenode;
    uint64_t pages;
    bool has_no_rows;           /* a materialized view that was never filled */
    const struct column *split; /* the key that ranges are of, where they cannot be of pages */
};

struct pg_view {
    struct copy_view view;
    const struct settings *settings;
    bool only_names;
    struct pg leader;
    struct server server;
    const struct encoding *encoding;
    struct catalog *catalog;
    struct shapes *shapes;
    char exported[SNAPSHOT_NAME_SIZE];
    struct wc_buf snapshot;
    struct lookup row_filters; /* by OID, in the source's encoding */
    struct pg *workers;
    struct pg watcher; /* outside the snapshot, for a stream's one reader; opened on demand */
};

/* Begins the leader's transaction in a snapshot of its own, and sets snapshot and exported. */
WC_MUST_CHECK enum wc_status pg_view_take_snapshot(struct pg_view *self, uint64_t not_before,
                                                   struct wc_error *err);

enum wc_status pg_view_read(struct copy_view *view, size_t worker, const struct copy_table *table,
                            size_t shard, size_t shards, copy_lines_fn take, void *context,
                            struct wc_error *err);

#endif
