/*
 * Gathers transactions into batches, and has threads write them side by side and commit them in
 * order. The calls are for the thread that writes to the sink, but schedule_await is for any.
 */
#ifndef WALCAP_DESTINATION_SQL_SCHEDULE_H
#define WALCAP_DESTINATION_SQL_SCHEDULE_H

#include "delivery.h"

struct schedule;

/* Borrows config. */
struct schedule *schedule_new(const struct apply_config *config);

/* Drops what is not committed. */
void schedule_free(struct schedule *schedule);

typedef enum wc_status (*between_batches_fn)(struct connection *connection, void *context,
                                             struct wc_error *err);

/* Runs the task, with retries, once all that was added is committed. */
WC_MUST_CHECK enum wc_status schedule_run_between_batches(struct schedule *schedule,
                                                          between_batches_fn task, void *context,
                                                          struct wc_error *err);

/* Returns once all that was added is committed. */
WC_MUST_CHECK enum wc_status schedule_drain(struct schedule *schedule, struct wc_error *err);

/* Starts the threads: one for a target that has one writer at a time. */
WC_MUST_CHECK enum wc_status schedule_start(struct schedule *schedule, bool one_writer,
                                            struct wc_error *err);

/* With no batch under way: has every connection describe the target's tables again. */
void schedule_forget_tables(struct schedule *schedule);

/* With no batch under way: how many rows the dead-letter queue has. */
void schedule_note_dlq(struct schedule *schedule, uint64_t length);

/* Takes a whole transaction and leaves it empty. Waits while too much is under way. */
WC_MUST_CHECK enum wc_status schedule_add(struct schedule *schedule,
                                          struct apply_batch *transaction, struct wc_error *err);

/* How many transactions were added. */
uint64_t schedule_count(const struct schedule *schedule);

/* The open batch waits no longer for its size or its age. */
WC_MUST_CHECK enum wc_status schedule_hurry(struct schedule *schedule, struct wc_error *err);

/* Returns once the first count transactions that were added are committed. */
WC_MUST_CHECK enum wc_status schedule_await(struct schedule *schedule, uint64_t count,
                                            struct wc_error *err);

#endif
