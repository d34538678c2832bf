/* Hands the events of walcap's json to the feed as changes. */
#include "base/log.h"
#include "base/position.h"
#include "consumer.h"

enum wc_status
fail_on_new_partitions(const struct partition *partition, struct wc_error *err)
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
changes_apply(struct consumer *consumer, const struct event *event, bool keyed,
              struct wc_error *err)
{
    struct change change;
    if (event->op == CHANGE_MESSAGE || is_skipped(consumer, &event->transaction))
        return WC_OK;
    if (event->op == CHANGE_SCHEMA)
        return apply_schema(consumer, event, err);
    if (event->op == CHANGE_CASCADED)
        return hand_over(consumer, event,
                         &(struct change){.op = CHANGE_CASCADED,
                                          .flags = CHANGE_LOOSE,
                                          .prefix = event->unread,
                                          .content = event->whole},
                         err);
    WC_TRY(row_builder_make_change(consumer->row_builder, event, keyed, &change, err));
    if (event->op == CHANGE_TRUNCATE)
        change.flags = event->flags & (CHANGE_RELOAD | CHANGE_RESTART_IDENTITY);
    if (event->op == CHANGE_DELETE)
        change.flags |= event->flags & CHANGE_LOOSE;
    return change.shape_count > 0 ? hand_over(consumer, event, &change, err) : WC_OK;
}

void
changes_note(struct partition *partition, const struct event *event)
{
    struct cursor *cursor = &partition->cursor;
    cursor->newest_time = WC_MAX(cursor->newest_time, event->transaction.time);
    if (!(event->flags & CHANGE_SNAPSHOT))
        cursor->last = mark_of(event);
    else if (event->transaction.lsn < cursor->last.lsn)
        cursor->last = (struct identity_mark){0}; /* a copy of another history */
}
