#include "milestone.h"

#include <malloc.h>

#include "base/log.h"
#include "engine/rule_note.h"
#include "last_delivery.h"
#include "waiting.h"

/* The row shows tenths of a second. */
#define NOTICEABLE_DELAY 0.05

enum { BURST_SIZE = 16 << 10 };

static double
delay_now(const struct milestone_store *store)
{
    double delay = status_delay(store->link->status);
    return delay < NOTICEABLE_DELAY ? 0 : delay;
}

enum wc_status
milestone_save_delay(struct milestone_store *store, unsigned seconds, struct wc_error *err)
{
    /*
     * A delay of one second is normal between two milestones, so it does not cause another write.
     */
    double delay = delay_now(store);
    if (store->node.delay == 0 && (delay == 0 || seconds < 2))
        return WC_OK;
    store->node.delay = delay;
    return state_save(store->link->state, &store->node, wc_bytes_of(""), err);
}

enum wc_status
milestone_save(struct milestone_store *store, const struct bound_output *output,
               struct wc_error *err)
{
    struct link *link = store->link;
    struct milestone *milestone = &store->next;
    struct node *node = &store->node;
    WC_TRY(rules_store_pins(link->settings, err));
    if (store->notes_delivery && strcmp(milestone->recent_commits, node->recent_commits) != 0)
        last_delivery_write(link, milestone->recent_commits, milestone->witness);

    /* With the source gone, a state elsewhere can still record what was delivered. */
    struct wc_error source_failure;
    wc_buf_put(&store->waiting_endings, milestone->endings.ptr, milestone->endings.len);
    enum wc_status source_status = waiting_hold_back(&link->source, &store->waiting_endings,
                                                     &milestone->restart, &source_failure);
    if (source_status == WC_OK || link->state != &link->source) {
        node->position = milestone->position;
        node->timeline = timeline_at(&link->history, milestone->position);
        node->restart = milestone->restart;
        node->restart_timeline = timeline_at(&link->history, milestone->restart);
        node->effect = WC_MAX(node->effect, milestone->effect);
        memcpy(node->recent_commits, milestone->recent_commits, sizeof node->recent_commits);
        if (milestone->witness.lsn != 0)
            node->witness = milestone->witness;
        node->destination = *output;
        node->delay = delay_now(store);
        WC_TRY(state_save(link->state, node, wc_buf_bytes(&milestone->entries), err));
        log_trace("saved position " LSN_FMT ", restarting at " LSN_FMT, LSN_ARGS(node->position),
                  LSN_ARGS(node->restart));
        keeper_report(link->keeper, node->restart);
        link->status->saved_lsn = node->position;
        link->status->restart_lsn = node->restart;
    }
    /* A burst of DDL has come and gone, and the allocator would keep its memory for good. */
    bool burst = milestone->entries.len > BURST_SIZE;
    wc_buf_free(&milestone->entries);
    if (burst)
        malloc_trim(0);
    if (source_status != WC_OK)
        *err = source_failure;
    return source_status;
}

void
milestone_store_release(struct milestone_store *store)
{
    wc_buf_free(&store->waiting_endings);
    wc_buf_free(&store->next.entries);
    wc_buf_free(&store->next.endings);
}
