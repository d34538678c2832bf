/*
 * Keeps all of a target in step with a PostgreSQL source that does not come in commit order: the
 * rest of the schema, sequences, what else engine/schema/level.h lists, and resyncs. It has a
 * thread and connections of its own, and holds the stream only for the short statements of a pass.
 */
#ifndef WALCAP_ENGINE_FOLLOWER_FOLLOWER_H
#define WALCAP_ENGINE_FOLLOWER_FOLLOWER_H

#include "base/status.h"
#include "diversion.h"
#include "engine/schema/sync.h"
#include "pause.h"

/* All of it must outlive the follower. */
struct follower_config {
    const struct settings *settings;
    struct status *status;
    int64_t node;
    const char *mark; /* see route.h */
    bool copies_all;
    bool queues;         /* --dlq-table-name is given */
    struct pause *pause; /* the stream's, as the next is */
    struct diversion *diversion;
};

struct schema_follower;

struct schema_follower *follower_new(const struct follower_config *config);

/* Safe on NULL. */
void follower_free(struct schema_follower *self);

/* The others are for the stream's thread. Call this one before the first change. */
WC_MUST_CHECK enum wc_status follower_read_marks(struct schema_follower *self, struct db *target,
                                                 struct wc_error *err);

/* Starts the follower's thread, unless it has. Gives the failure with which that ends the run. */
WC_MUST_CHECK enum wc_status follower_start(struct schema_follower *self, struct wc_error *err);

/*
 * In place of that, for a run that ends at the present: reads the schema that follower_finish is to
 * give the target. *has_news says that the present must be taken again, to include that schema.
 */
WC_MUST_CHECK enum wc_status follower_aim(struct schema_follower *self, bool *has_news,
                                          struct wc_error *err);

/* Before each transaction. Whether follower_prepare_writes is due, while no batch is open. */
bool follower_must_prepare(struct schema_follower *self);
WC_MUST_CHECK enum wc_status follower_prepare_writes(struct schema_follower *self,
                                                     struct db *target, struct wc_error *err);

/* Notes on the target that the source has refreshed that materialized view. */
WC_MUST_CHECK enum wc_status follower_note_refresh(struct schema_follower *self, struct db *target,
                                                   uint32_t oid, struct wc_error *err);

void follower_stop(struct schema_follower *self);

/* At a clean stop, after follower_stop and with all committed. After follower_aim it levels all,
 * and fails if it cannot. */
WC_MUST_CHECK enum wc_status follower_finish(struct schema_follower *self, struct wc_error *err);

#endif
