/* Brings one batch to the target and commits it with its positions, whatever fails on the way. */
#ifndef WALCAP_DESTINATION_SQL_DELIVERY_H
#define WALCAP_DESTINATION_SQL_DELIVERY_H

#include "connection.h"
#include "state/position_table.h"

/* A part of the source with a position of its own. Only the oldest open batch changes it. */
struct part {
    struct claim claim;
    struct sink_position position;
    struct position_table_step step;
    uint64_t resumed; /* the transaction that was unfinished at the claim; for the writing thread */
    UT_hash_handle hh;
};

enum care {
    CARE_FOLDED,
    CARE_REPLAYED,
    CARE_STRICT, /* the commit was refused, so constraints are not left to it */
};

/* Zero it, and set the members from connection to dlq_in_use. */
struct delivery {
    struct connection *connection;
    const struct apply_batch *batch;
    uint64_t epoch;
    const _Atomic bool *abandoned;
    bool dlq_in_use; /* the dead-letter queue may have rows; updated by the commit */

    enum care care;
    size_t commit_count; /* of the batch's, fewer once one of them is known to fail */
    const struct commit *failed;
    struct refusal refusal; /* as struct bisect has it */
    enum {
        SURE,
        COMMIT_UNKNOWN_OF_STEP,
        COMMIT_UNKNOWN_OF_END
    } commit_unknown; /* about the last commit that was sent */
    struct wc_buf last_commits;
    uint64_t queued;
    uint64_t queue_length;
    struct wc_error stop; /* what ends the run once the transactions before it are in */
};

void delivery_start(struct delivery *delivery);
void delivery_release(struct delivery *delivery);

/* One attempt, in a transaction of its own. */
WC_MUST_CHECK enum wc_status delivery_attempt(struct delivery *delivery, struct wc_error *err);

/* Ends a transaction in which the caller has written the batch's rows. */
WC_MUST_CHECK enum wc_status delivery_commit(struct delivery *delivery, struct wc_error *err);

/*
 * After a failure and its rollback: reads what the target has. *arrived says that the last commit
 * was made after all. WC_MISSING if the target has lost earlier ones.
 */
WC_MUST_CHECK enum wc_status delivery_recall(struct delivery *delivery, bool *arrived,
                                             struct wc_error *err);

/* After a failure that no retry cures: whether there is another way to try. */
bool delivery_change_course(struct delivery *delivery, const struct wc_error *err);

#endif
