/*
 * All of a group's topics are one changefeed. Each process stages what its partitions bring, and
 * the one that has the first partition of all applies. With --immediate, each applies its own.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "consumer.h"

static enum wc_status
list_every_part(struct consumer *consumer, struct wc_error *err)
{
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(0);
    enum wc_status status = topics_list(consumer, list, err);
    for (int i = 0; i < list->cnt; i++) {
        char *part = wc_format("%s/%d", list->elems[i].topic, list->elems[i].partition);
        string_list_add(&consumer->every_part, part);
        free(part);
    }
    consumer->applies = list->cnt > 0 && topics_find_partition(consumer, list->elems[0].topic, 0);
    rd_kafka_topic_partition_list_destroy(list);
    return status;
}

static enum wc_status
open_one(struct consumer *consumer, const char *name, struct changefeed **out, struct wc_error *err)
{
    /*
     * The name differs from the partition's own, which is the part that its cursor is stored under.
     */
    char *part = wc_format("changefeed %s", name);
    enum wc_status status =
        changefeed_open(consumer->staging, consumer->feed, part, NULL, out, err);
    free(part);
    return status;
}

static enum wc_status
attach(struct consumer *consumer, struct partition *partition, struct wc_error *err)
{
    const char *position;
    partition->changefeed = consumer->shared;
    if (!consumer->shared) {
        WC_TRY(open_one(consumer, partition->part, &partition->changefeed, err));
        WC_TRY(changefeed_claim(partition->changefeed, err));
    }
    WC_TRY(changefeed_position(partition->changefeed, partition->part, &position, err));
    partition->staged = strtoll(position, NULL, 10);
    return WC_OK;
}

static enum wc_status
open_all(struct consumer *consumer, struct wc_error *err)
{
    const struct settings *settings = consumer->settings;
    if (consumer->changefeeds_are_open)
        return WC_OK;
    consumer->changefeeds_are_open = true;
    WC_TRY(cursor_commit(consumer, err));
    if (!consumer->staging)
        WC_TRY(staging_open(settings, &consumer->source.source_id, &consumer->staging, err));
    if (!settings->changefeed.immediate) {
        WC_TRY(open_one(consumer, settings->kafka.group, &consumer->shared, err));
        WC_TRY(list_every_part(consumer, err));
        if (consumer->applies)
            WC_TRY(changefeed_claim(consumer->shared, err));
    }
    for (struct partition *each = consumer->partitions; each; each = each->hh.next)
        WC_TRY(attach(consumer, each, err));
    return WC_OK;
}

enum wc_status
changefeeds_take(struct consumer *consumer, struct partition *partition,
                 const struct delivery *delivery, struct wc_error *err)
{
    WC_TRY(open_all(consumer, err));
    if (delivery->offset >= partition->staged) {
        WC_TRY(changefeed_take(partition->changefeed, partition->part, partition->topic,
                               delivery->key, delivery->value, err));
        partition->staged = delivery->offset + 1;
    }
    partition->taken = delivery->offset + 1;
    return WC_OK;
}

enum wc_status
changefeeds_store(struct consumer *consumer, struct wc_error *err)
{
    if (!consumer->changefeeds_are_open)
        return WC_OK;
    for (struct partition *each = consumer->partitions; each; each = each->hh.next) {
        char position[24];
        if (each->taken <= each->cursor.offset)
            continue;
        snprintf(position, sizeof position, "%" PRId64, each->staged);
        changefeed_set_position(each->changefeed, each->part, position);
    }
    for (struct partition *each = consumer->partitions; each; each = each->hh.next) {
        if (each->taken <= each->cursor.offset)
            continue;
        WC_TRY(changefeed_store(each->changefeed, err));
        WC_TRY(cursor_take_up(consumer, each, err));
        each->cursor.offset = each->taken;
        each->cursor.partitions = -1;
        WC_TRY(cursor_commit(consumer, err));
    }
    return WC_OK;
}

enum wc_status
changefeeds_apply(struct consumer *consumer, bool *more, struct wc_error *err)
{
    *more = false;
    if (consumer->kind != KIND_CHANGEFEED || !consumer->assigned || !consumer->partitions)
        return WC_OK;
    WC_TRY(open_all(consumer, err));
    if (consumer->applies) {
        WC_TRY(changefeed_apply(consumer->shared, &consumer->every_part, more, err));
        consumer->done |= changefeed_is_complete(consumer->shared);
    }
    bool complete = !consumer->shared;
    for (struct partition *each = consumer->partitions; each && !consumer->shared;
         each = each->hh.next) {
        bool left;
        WC_TRY(
            changefeed_apply(each->changefeed, &(struct string_list){&each->part, 1}, &left, err));
        *more |= left;
        complete &= changefeed_is_complete(each->changefeed);
    }
    consumer->done |= complete;
    return WC_OK;
}

void
changefeeds_close(struct consumer *consumer)
{
    for (struct partition *each = consumer->partitions; each; each = each->hh.next) {
        if (each->changefeed != consumer->shared)
            changefeed_close(each->changefeed);
        each->changefeed = NULL;
    }
    changefeed_close(consumer->shared);
    string_list_free(&consumer->every_part);
    consumer->shared = NULL;
    consumer->applies = consumer->changefeeds_are_open = false;
}
