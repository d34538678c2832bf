/* Applies walcap's json. What one partition has of a source's transaction is one to the feed. */
#include "base/log.h"
#include "base/position.h"
#include "consumer.h"

enum wc_status
replay_fail_on_new_partitions(const struct partition *partition, struct wc_error *err)
{
    return wc_fail(err, WC_FAILED,
                   "the topic did not always have its %d partitions, so a row's changes may be out "
                   "of order; " START_OVER,
                   partition->siblings);
}

static bool
is_skipped(struct consumer *consumer, const struct transaction *transaction)
{
    const struct string_list *skipped = &consumer->settings->skip_lsns;
    for (size_t i = 0; i < skipped->count; i++) {
        uint64_t lsn;
        if (!lsn_parse(skipped->items[i], &lsn) || lsn != transaction->lsn)
            continue;
        if (consumer->skipped_lsn != lsn)
            log_warning("skipping transaction %u at " LSN_FMT ", as --skip-lsn asks",
                        transaction->xid, LSN_ARGS(lsn));
        consumer->skipped_lsn = lsn;
        return true;
    }
    return false;
}

static enum wc_status
hand_over(struct consumer *consumer, const struct event *event, const struct change *change,
          struct wc_error *err)
{
    if (!consumer->begun)
        feed_begin(consumer->feed, event->transaction);
    consumer->begun = true;
    consumer->begun_lsn = event->transaction.lsn;
    return from_feed(consumer, feed_change(consumer->feed, change, err));
}

static enum wc_status
apply_schema(struct consumer *consumer, const struct event *event, struct wc_error *err)
{
    struct table *tables[2];
    const struct shape *shapes[2];
    for (size_t i = 0; i < 2; i++) {
        const struct table_def *def = event->definitions[i];
        tables[i] = def ? feed_table(consumer->feed, def) : NULL;
        shapes[i] = def ? &tables[i]->shape : NULL;
    }
    struct change change = {
        .op = CHANGE_SCHEMA,
        .flags = event->flags & ~(unsigned)CHANGE_SNAPSHOT,
        .shapes = shapes,
        .shape_count = 2,
    };
    enum wc_status status = hand_over(consumer, event, &change, err);
    for (size_t i = 0; i < 2; i++)
        if (tables[i])
            table_release(tables[i]);
    return status;
}

/* A truncate does not cascade: each table that it reached has its own, in its own topic. */
enum wc_status
replay_apply(struct consumer *consumer, const struct event *event, bool keyed, struct wc_error *err)
{
    struct change change;
    if (event->op == CHANGE_MESSAGE || is_skipped(consumer, &event->transaction))
        return WC_OK;
    if (event->op == CHANGE_SCHEMA)
        return apply_schema(consumer, event, err);
    WC_TRY(layouts_make_change(consumer->layouts, event, keyed, &change, err));
    if (event->op == CHANGE_TRUNCATE)
        change.flags = event->flags & (CHANGE_RELOAD | CHANGE_RESTART_IDENTITY);
    return change.shape_count > 0 ? hand_over(consumer, event, &change, err) : WC_OK;
}

void
replay_note(struct partition *partition, const struct event *event)
{
    struct cursor *cursor = &partition->cursor;
    cursor->newest_time = WC_MAX(cursor->newest_time, event->transaction.time);
    if (!(event->flags & CHANGE_SNAPSHOT))
        cursor->last = mark_of(event);
    else if (event->transaction.lsn < cursor->last.lsn)
        cursor->last = (struct identity_mark){0}; /* a copy of another history */
}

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
        return replay_fail_on_new_partitions(partition, err);
    WC_TRY(replay_apply(consumer, event, delivery->key.ptr != NULL, err));
    replay_note(partition, event);
    return WC_OK;
}

enum wc_status
replay_take(struct consumer *consumer, struct partition *partition, const struct delivery *delivery,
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
