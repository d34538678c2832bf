/*
 * walcap cutover. Its state is the source's fence and the node's note on the target. Storing that
 * note as finished is the hand-over: before it all is undone, and after it all is completed.
 */
#ifndef WALCAP_COMMAND_CUTOVER_CUTOVER_H
#define WALCAP_COMMAND_CUTOVER_CUTOVER_H

#include "command/remote/remote.h"

struct cutover {
    const struct settings *settings;
    struct db *target;
    struct target_nodes nodes;
    const struct target_node *node;
    struct remote remote;
    struct cutover_note note; /* as it is stored */

    bool lifts_source; /* at a failure; not a fence that the cut-over of another node has set */
    bool target_logs_images;
    char *target_readers; /* the pids of sessions that the target had before its fence */
    int64_t paused_ms;    /* when writes stopped; 0 if an earlier cutover stopped them */
    int64_t opened_ms;    /* when the target took them */
};

/* The target's connection if it is PostgreSQL, and else NULL. */
static inline struct pg *
cutover_target_pg(const struct cutover *self)
{
    return db_dialect(self->target)->has_wal ? db_pg(self->target) : NULL;
}

/* cutover.c */

/* Starts the time of --wait-timeout anew. Without that flag, the limit is otherwise_ms, or none. */
void cutover_start_clock(struct cutover *self, int64_t otherwise_ms);

WC_MUST_CHECK enum wc_status cutover_store(struct cutover *self, enum cutover_stage stage,
                                           struct wc_error *err);

/* Returns once the node has exited, or has had its time. */
void cutover_await_end(struct cutover *self);

/* checks.c */

/* Loads the node's rules, and refuses a way back under any. */
WC_MUST_CHECK enum wc_status check_rules(struct cutover *self, struct wc_error *err);

WC_MUST_CHECK enum wc_status check_queue(struct cutover *self, struct wc_error *err);

/* Runs verify. */
WC_MUST_CHECK enum wc_status check_sides(struct cutover *self, struct wc_error *err);

/* Waits a while for the source's prepared transactions, and unless only_prepared its writing ones.
 */
WC_MUST_CHECK enum wc_status check_transactions(struct cutover *self, bool only_prepared,
                                                int64_t patience_ms, struct wc_error *err);

/* fenced.c, for a PostgreSQL source, and unfenced.c. The checks are all of --dry-run. */

WC_MUST_CHECK enum wc_status fenced_check(struct cutover *self, struct wc_error *err);
WC_MUST_CHECK enum wc_status fenced_hand_over(struct cutover *self, struct wc_error *err);

/* All that comes after the hand-over. lsn is where the source's writes ended, or 0 if unknown. */
WC_MUST_CHECK enum wc_status fenced_complete(struct cutover *self, uint64_t lsn,
                                             struct wc_error *err);

/* Lifts the fences and drops the fallback node, as far as this cut-over has made them. */
WC_MUST_CHECK enum wc_status fenced_undo(struct cutover *self, struct wc_error *err);

WC_MUST_CHECK enum wc_status unfenced_check(struct cutover *self, struct wc_error *err);
WC_MUST_CHECK enum wc_status unfenced_hand_over(struct cutover *self, struct wc_error *err);
WC_MUST_CHECK enum wc_status unfenced_complete(struct cutover *self, struct wc_error *err);

/* fallback.c: the node that reads the target. Each does nothing where there is none. */

WC_MUST_CHECK enum wc_status fallback_check(struct cutover *self, struct wc_error *err);
WC_MUST_CHECK enum wc_status fallback_create(struct cutover *self, struct wc_error *err);
WC_MUST_CHECK enum wc_status fallback_drop(struct cutover *self, struct wc_error *err);

/* Binds it to the old source, and takes it past all that the forward node has written. */
WC_MUST_CHECK enum wc_status fallback_advance(struct cutover *self, struct wc_error *err);

/* Appends the lines that say how to run it, and how to go back. */
void fallback_put_advice(const struct cutover *self, struct wc_buf *out);

/* way_back.c */

/*
 * If the node renames tables, adds the flags that choose the fallback node's tables and, for run,
 * give them the source's names. Fails where no flags can.
 */
WC_MUST_CHECK enum wc_status way_back_put_flags(const struct cutover *cutover, bool is_for_run,
                                                struct string_list *words, bool *renames,
                                                struct wc_error *err);

#endif
