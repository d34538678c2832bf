/*
 * The stream's side of a resync: see engine/follower/diversion.h. The rows that it keeps aside are
 * one transaction, which moves to --work-dir as it grows. For the thread that writes.
 */
#ifndef WALCAP_DESTINATION_SQL_KEPT_H
#define WALCAP_DESTINATION_SQL_KEPT_H

#include "engine/follower/diversion.h"
#include "schedule.h"

/* Set the members down to config, and zero the rest. */
struct kept {
    struct diversion *diversion;
    struct schedule *schedule;
    const struct apply_config *config;

    struct apply_batch rows;
    unsigned round;     /* of the diversion, when they were kept */
    struct commit last; /* of the stream, whose position they are committed with */
    struct wc_buf cursor;
    const char *mark;
};

void kept_release(struct kept *kept);

/* For each commit that goes to the schedule. */
void kept_note_commit(struct kept *kept, const struct commit *commit, struct wc_bytes cursor,
                      const char *mark);

/* Sets the size to 0 if the record is dropped or kept. retired are the tables that it replaces. */
WC_MUST_CHECK enum wc_status kept_filter(struct kept *kept, struct record *record,
                                         const struct transaction *transaction,
                                         const struct apply_table *retired, struct wc_error *err);

/* Adds the rows to the schedule, once the resync has written its own. */
WC_MUST_CHECK enum wc_status kept_join_if_due(struct kept *kept, struct wc_error *err);

/* A between_batches_fn: tells the schedule of rows that a copy or a resync has queued. */
enum wc_status kept_count_queue(struct connection *connection, void *kept, struct wc_error *err);

#endif
