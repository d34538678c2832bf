/*
 * Views, constraints and the like reach a target only once the stream has caught up, so the target
 * may still have one that the source has dropped, or already have one that it adds later. Where
 * such an object of ours is in the way of a change, these drop it. The next pass makes it again if
 * the source has it.
 */
#ifndef WALCAP_ENGINE_SCHEMA_OBSTACLES_H
#define WALCAP_ENGINE_SCHEMA_OBSTACLES_H

#include "sync.h"

/* As schema_follow, and records what it makes. The rows of an unlogged table may be removed. */
WC_MUST_CHECK enum wc_status obstacles_follow(struct schema_sync *sync,
                                              const struct schema_change *change, bool is_unlogged,
                                              uint32_t xid, struct wc_error *err);

/* As schema_create_table and schema_drop_table, likewise. */
WC_MUST_CHECK enum wc_status obstacles_create_table(struct schema_sync *sync,
                                                    const struct table_def *table,
                                                    struct wc_error *err);
WC_MUST_CHECK enum wc_status
obstacles_drop_table(struct schema_sync *sync, const struct table_def *table, struct wc_error *err);

struct refused_rows {
    const struct table_def *const *tables;
    size_t table_count;
    uint32_t xid;           /* of the source's transaction; 0 for a copy */
    bool blames_references; /* so any foreign key that walcap made for the tables goes too */
    bool only_looks;
};

/*
 * Drops the constraints of ours that the source did not have when it took these rows. *found says
 * whether there were any. Uses the source's inventory if sync has one, and else reads it.
 */
WC_MUST_CHECK enum wc_status obstacles_drop_constraints(struct schema_sync *sync,
                                                        const struct refused_rows *rows,
                                                        bool *found, struct wc_error *err);

/*
 * For an engine other than PostgreSQL whose foreign keys cannot be turned off: drops those with an
 * action that walcap made, which could change rows that the source kept. The next pass makes them
 * again.
 */
WC_MUST_CHECK enum wc_status obstacles_drop_cascades(struct schema_sync *sync,
                                                     struct wc_error *err);

#endif
