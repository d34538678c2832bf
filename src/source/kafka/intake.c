/*
 * Takes walcap's json from a partition, and drops repeats. What one partition has of a source's
 * transaction is one transaction to the feed.
 */
#include "consumer.h"

/* The copy has no identity: when it is repeated, it starts by emptying its table. */
static bool
is_repeat(const struct partition *partition, const struct event *event)
{
    return event->op != CHANGE_MESSAGE && !(event->flags & CHANGE_SNAPSHOT) &&
           mark_covers(partition->cursor.last, mark_of(event));
}

static enum wc_status
take_event(struct consumer *consumer, struct partition *partition, const struct delivery *delivery,
           const struct event *event, struct wc_error *err)
{
    if (is_repeat(partition, event)) {
        if (event->transaction.time <= partition->cursor.newest_time)
            return WC_OK;
        return wc_fail(err, WC_FAILED,
                       "its commit at " LSN_FMT " is newer than the one at " LSN_FMT
                       " that came before it, so the topic has changes of two sources or two "
                       "histories; " START_OVER,
                       LSN_ARGS(event->transaction.lsn), LSN_ARGS(partition->cursor.last.lsn));
    }
    if (event->is_barrier)
        return barrier_take(consumer, partition, delivery, event, err);
    if (event->op == CHANGE_MESSAGE)
        return WC_OK;
    if (delivery->home != partition->number)
        return fail_on_new_partitions(partition, err);
    WC_TRY(changes_apply(consumer, event, delivery->key.ptr != NULL, err));
    changes_note(partition, event);
    return WC_OK;
}

enum wc_status
intake_take(struct consumer *consumer, struct partition *partition, const struct delivery *delivery,
            struct wc_error *err)
{
    const struct event *event;
    WC_TRY(event_read(consumer->parser, delivery->value, &event, err));
    if (consumer->current != partition || event->is_barrier ||
        (consumer->begun && consumer->begun_lsn != event->transaction.lsn)) {
        WC_TRY(cursor_commit(consumer, err));
        consumer->done = feed_done(consumer->feed);
        if (consumer->done)
            return WC_OK;
    }
    if (!event->is_barrier)
        consumer->current = partition;
    WC_TRY(take_event(consumer, partition, delivery, event, err));
    WC_TRY(cursor_take_up(consumer, partition, err));
    partition->cursor.offset = delivery->offset + 1;
    partition->cursor.partitions = partition->siblings;
    return WC_OK;
}
