/*
 * The sink's side of engine/follower/follower.h: it stops the stream where the follower asks, and
 * keeps from the target the changes of tables that the follower sees to. For the thread that
 * writes.
 */
#ifndef WALCAP_DESTINATION_SQL_COMPANION_H
#define WALCAP_DESTINATION_SQL_COMPANION_H

#include "schedule.h"

struct companion;

/* For a PostgreSQL source. Borrows config, schedule and mark, and sets config's drops_obstacles. */
WC_MUST_CHECK enum wc_status companion_open(struct apply_config *config, struct schedule *schedule,
                                            const char *mark, struct companion **out,
                                            struct wc_error *err);

/* Before the schedule is freed. Safe on NULL. */
void companion_close(struct companion *self);

/* After the claim of the node's one part. */
void companion_note_claim(struct companion *self, struct part *part);

/*
 * Takes those tables out of a record whose tables are adopted, in place of the list of retired
 * ones. Its size is 0 if none is left.
 */
WC_MUST_CHECK enum wc_status companion_filter(struct companion *self, struct record *record,
                                              const struct transaction *transaction,
                                              const struct apply_table *retired,
                                              struct wc_error *err);

/* Before a transaction is added to the schedule, and after. */
WC_MUST_CHECK enum wc_status companion_before_commit(struct companion *self,
                                                     const struct apply_batch *transaction,
                                                     const struct commit *commit,
                                                     struct wc_bytes cursor, struct wc_error *err);
WC_MUST_CHECK enum wc_status companion_after_commit(struct companion *self, struct wc_error *err);

/* When the source has no more for now. */
WC_MUST_CHECK enum wc_status companion_idle(struct companion *self, struct wc_error *err);

/* The sink's hooks of these names. */
WC_MUST_CHECK enum wc_status companion_aim(struct companion *self, bool *has_news,
                                           struct wc_error *err);
WC_MUST_CHECK enum wc_status companion_finish(struct companion *self, struct wc_error *err);

#endif
