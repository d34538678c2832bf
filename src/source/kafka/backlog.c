/* Routes each message, and keeps those of a partition that waits at a barrier. */
#include <inttypes.h>

#include "base/log.h"
#include "consumer.h"

/* Past this, a waiting partition is no longer fetched. That costs time, so not for short waits. */
enum { MOST_HELD = 16 << 20 };

struct held_header {
    int64_t offset;
    size_t lengths[3];
    bool has_key;
    int32_t home;
};

static bool
is_skipped(const struct consumer *consumer, const struct partition *partition, int64_t offset)
{
    const struct string_list *skipped = &consumer->settings->kafka.skip_offsets;
    if (skipped->count == 0)
        return false;
    char place[320];
    snprintf(place, sizeof place, "%s/%" PRId64, partition->part, offset);
    return string_list_has(skipped, place);
}

enum wc_status
backlog_set_kind(struct consumer *consumer, enum topic_kind kind, struct wc_error *err)
{
    static const char *const changefeeds_only[] = {"immediate", "min-timestamp", "max-timestamp"};
    if (consumer->kind != KIND_UNKNOWN)
        return wc_fail(err, WC_CORRUPT, "it is not %s, as the group's other messages are",
                       kind == KIND_WALCAP ? "a changefeed's" : "walcap's json");
    for (size_t i = 0; i < ARRAY_LEN(changefeeds_only) && kind == KIND_WALCAP; i++)
        if (settings_origin(consumer->settings, changefeeds_only[i]) != FROM_DEFAULT)
            return wc_fail(err, WC_USAGE,
                           "it is walcap's json, and --%s is for changefeeds; leave that out",
                           changefeeds_only[i]);
    consumer->kind = kind;
    return WC_OK;
}

static enum wc_status
route(struct consumer *consumer, struct partition *partition, const struct delivery *delivery,
      struct wc_error *err)
{
    if (is_skipped(consumer, partition, delivery->offset)) {
        log_warning("skipping offset %" PRId64 " of %s, as --skip-offset asks", delivery->offset,
                    partition->part);
        WC_TRY(changefeeds_store(consumer, err));
        WC_TRY(cursor_take_up(consumer, partition, err));
        partition->cursor.offset = delivery->offset + 1;
        partition->cursor.waiting = 0;
        return WC_OK;
    }
    enum topic_kind kind = event_is_walcaps(delivery->value) ? KIND_WALCAP : KIND_CHANGEFEED;
    if (kind != consumer->kind)
        WC_TRY(backlog_set_kind(consumer, kind, err));
    return (kind == KIND_WALCAP ? intake_take : changefeeds_take)(consumer, partition, delivery,
                                                                  err);
}

static enum wc_status
apply(struct consumer *consumer, struct partition *partition, const struct delivery *delivery,
      struct wc_error *err)
{
    enum wc_status status = route(consumer, partition, delivery, err);
    if (status == WC_OK || status == WC_DEFERRED || consumer->feed_failed)
        return status;
    if (status == WC_CORRUPT)
        wc_remedy(err, "to go on without this message, add --skip-offset %s/%" PRId64,
                  partition->part, delivery->offset);
    return wc_context(err, "topic %s, partition %d, offset %" PRId64, partition->topic,
                      partition->number, delivery->offset);
}

static void
set_paused(struct consumer *consumer, struct partition *partition, bool paused)
{
    if (partition->paused == paused)
        return;
    partition->paused = paused;
    log_debug("%s %s", paused ? "pausing" : "resuming", partition->part);
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(list, partition->topic, partition->number);
    (paused ? rd_kafka_pause_partitions : rd_kafka_resume_partitions)(consumer->client.handle,
                                                                      list);
    rd_kafka_topic_partition_list_destroy(list);
}

void
backlog_drop(struct consumer *consumer, struct partition *partition)
{
    consumer->held_size -= partition->held.len;
    partition->held_from = 0;
    wc_buf_free(&partition->held);
    set_paused(consumer, partition, false);
}

enum wc_status
backlog_take(struct consumer *consumer, struct partition *partition,
             const struct delivery *delivery, struct wc_error *err)
{
    enum wc_status status =
        partition->held.len > 0 ? WC_DEFERRED : apply(consumer, partition, delivery, err);
    if (status != WC_DEFERRED)
        return status;

    struct held_header header = {delivery->offset,
                                 {delivery->key.len, delivery->value.len, delivery->barrier.len},
                                 delivery->key.ptr != NULL,
                                 delivery->home};
    size_t before = partition->held.len;
    wc_buf_put(&partition->held, &header, sizeof header);
    if (header.has_key)
        wc_buf_put(&partition->held, delivery->key.ptr, delivery->key.len);
    wc_buf_put(&partition->held, delivery->value.ptr, delivery->value.len);
    wc_buf_put(&partition->held, delivery->barrier.ptr, delivery->barrier.len);
    consumer->held_size += partition->held.len - before;
    if (consumer->held_size > MOST_HELD)
        set_paused(consumer, partition, true);
    return WC_OK;
}

static enum wc_status
advance(struct consumer *consumer, struct partition *partition, bool *moved, struct wc_error *err)
{
    while (partition->held_from < partition->held.len && !consumer->done) {
        struct held_header header;
        const uint8_t *at = partition->held.ptr + partition->held_from;
        memcpy(&header, at, sizeof header);
        at += sizeof header;
        struct delivery delivery = {
            .offset = header.offset,
            .key = {header.has_key ? at : NULL, header.lengths[0]},
            .value = {at + header.lengths[0], header.lengths[1]},
            .barrier = {at + header.lengths[0] + header.lengths[1], header.lengths[2]},
            .home = header.home,
        };
        enum wc_status status = apply(consumer, partition, &delivery, err);
        if (status != WC_OK)
            return status == WC_DEFERRED ? WC_OK : status;
        partition->held_from =
            (size_t)(delivery.barrier.ptr + delivery.barrier.len - partition->held.ptr);
        *moved = true;
    }
    backlog_drop(consumer, partition);
    return WC_OK;
}

enum wc_status
backlog_advance(struct consumer *consumer, bool *moved, struct wc_error *err)
{
    *moved = false;
    for (struct partition *each = consumer->partitions; each; each = each->hh.next)
        if (each->held.len > 0)
            WC_TRY(advance(consumer, each, moved, err));
    return WC_OK;
}
