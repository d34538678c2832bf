/* Kafka's group decides who reads a partition, and the claim in the target who may apply it. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "consumer.h"

enum wc_status
group_join(struct consumer *consumer, struct wc_error *err)
{
    const struct string_list *wanted = &consumer->settings->kafka.topics;
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new((int)wanted->count);
    for (size_t i = 0; i < wanted->count; i++)
        rd_kafka_topic_partition_list_add(list, wanted->items[i], RD_KAFKA_PARTITION_UA);
    rd_kafka_resp_err_t code = rd_kafka_subscribe(consumer->client.handle, list);
    rd_kafka_topic_partition_list_destroy(list);
    if (code)
        return wc_fail(err, WC_USAGE,
                       "--topic: %s; give each topic once, by its name or by a regular expression "
                       "that starts with ^",
                       rd_kafka_err2str(code));
    return WC_OK;
}

static void
forget(struct consumer *consumer, struct partition *partition)
{
    backlog_drop(consumer, partition);
    HASH_DEL(consumer->partitions, partition);
    consumer->recent = NULL;
    free(partition->part);
    free(partition->topic);
    free(partition);
}

void
group_forget_all(struct consumer *consumer)
{
    while (consumer->partitions)
        forget(consumer, consumer->partitions);
}

enum wc_status
group_save(struct consumer *consumer, struct wc_error *err)
{
    WC_TRY(changefeeds_store(consumer, err));
    WC_TRY(cursor_commit(consumer, err));
    WC_TRY(cursor_flush(consumer, err));
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(0);
    for (struct partition *each = consumer->partitions; each; each = each->hh.next) {
        if (each->reported != each->cursor.offset)
            rd_kafka_topic_partition_list_add(list, each->topic, each->number)->offset =
                each->reported = each->cursor.offset;
    }
    if (list->cnt > 0)
        rd_kafka_commit(consumer->client.handle, list, 1);
    rd_kafka_topic_partition_list_destroy(list);
    return WC_OK;
}

static enum wc_status
claim(struct consumer *consumer, rd_kafka_topic_partition_t *assigned, int32_t siblings,
      struct wc_error *err)
{
    struct partition *partition = wc_alloc(sizeof *partition);
    *partition = (struct partition){
        .part = wc_format("%s/%d", assigned->topic, assigned->partition),
        .topic = wc_strdup(assigned->topic),
        .number = assigned->partition,
        .siblings = siblings,
        .goal = -1,
        .warn_at_ms = clock_ms() + BARRIER_WARNING_MS,
    };
    HASH_ADD_KEYPTR(hh, consumer->partitions, partition->part, strlen(partition->part), partition);

    const char *stored;
    struct cursor *cursor = &partition->cursor;
    WC_TRY(feed_claim(consumer->feed, partition->part, &stored, err));
    WC_TRY(cursor_parse(stored, cursor, err));
    if (cursor->partitions > 0 && cursor->partitions != siblings) {
        fail_on_new_partitions(partition, err);
        return wc_context(err, "topic %s", partition->topic);
    }
    if (cursor->partitions != 0 && consumer->kind == KIND_UNKNOWN)
        WC_TRY(backlog_set_kind(consumer, cursor->partitions > 0 ? KIND_WALCAP : KIND_CHANGEFEED,
                                err));
    assigned->offset = stored[0] ? cursor->offset : RD_KAFKA_OFFSET_BEGINNING;
    return WC_OK;
}

/* Has each partition read from its cursor's sample on, where the brokers still have that. */
static enum wc_status
start_at_samples(struct consumer *consumer, rd_kafka_topic_partition_list_t *list,
                 struct wc_error *err)
{
    rd_kafka_topic_partition_list_t *oldest = rd_kafka_topic_partition_list_new(0);
    for (int i = 0; i < list->cnt; i++)
        if (topics_find_partition(consumer, list->elems[i].topic, list->elems[i].partition)
                ->cursor.sample.timestamp > 0)
            rd_kafka_topic_partition_list_add(oldest, list->elems[i].topic,
                                              list->elems[i].partition);
    enum wc_status status =
        oldest->cnt > 0 ? topics_ask_offsets(consumer, oldest, RD_KAFKA_OFFSET_BEGINNING, err)
                        : WC_OK;
    for (int i = 0; i < oldest->cnt && status == WC_OK; i++) {
        const rd_kafka_topic_partition_t *each = &oldest->elems[i];
        const struct cursor *cursor =
            &topics_find_partition(consumer, each->topic, each->partition)->cursor;
        if (each->offset <= cursor->sample.offset)
            rd_kafka_topic_partition_list_set_offset(list, each->topic, each->partition,
                                                     WC_MIN(cursor->sample.offset, cursor->offset));
    }
    rd_kafka_topic_partition_list_destroy(oldest);
    return status;
}

static enum wc_status
claim_all(struct consumer *consumer, rd_kafka_topic_partition_list_t *list, struct wc_error *err)
{
    int32_t siblings = 0;
    rd_kafka_topic_partition_list_sort(list, NULL, NULL);
    for (int i = 0; i < list->cnt; i++) {
        const char *topic = list->elems[i].topic;
        if ((i == 0 || strcmp(topic, list->elems[i - 1].topic) != 0) &&
            client_count_partitions(&consumer->client, topic, &siblings, err) != WC_OK)
            return err->status = err->status == WC_FAILED ? WC_FAILED : WC_RETRY;
        WC_TRY(claim(consumer, &list->elems[i], siblings, err));
    }
    log_write(consumer->settings->until ? LOG_DEBUG : LOG_INFO,
              "group %s gives this consumer %u partitions", consumer->settings->kafka.group,
              HASH_COUNT(consumer->partitions));
    return start_at_samples(consumer, list, err);
}

static enum wc_status
rebalance(struct consumer *consumer, bool gains, rd_kafka_topic_partition_list_t *list,
          struct wc_error *err)
{
    WC_TRY(group_save(consumer, err));
    changefeeds_close(consumer);
    consumer->assigned = gains;
    /* A table may change while another process has its partitions. */
    row_builder_free(consumer->row_builder);
    consumer->row_builder =
        row_builder_new(consumer->target, consumer->feed, consumer->settings->rules);
    if (gains)
        return claim_all(consumer, list, err);
    for (int i = 0; i < list->cnt; i++) {
        struct partition *lost =
            topics_find_partition(consumer, list->elems[i].topic, list->elems[i].partition);
        if (lost)
            forget(consumer, lost);
    }
    return WC_OK;
}

void
group_on_rebalance(rd_kafka_t *handle, rd_kafka_resp_err_t code,
                   rd_kafka_topic_partition_list_t *list, void *opaque)
{
    struct consumer *consumer = (void *)((char *)opaque - offsetof(struct consumer, client));
    bool gains = code == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
    struct wc_error err;
    if (consumer->feed && !consumer->failure.status &&
        rebalance(consumer, gains, list, &err) != WC_OK)
        consumer->failure = err;

    if (strcmp(rd_kafka_rebalance_protocol(handle), "COOPERATIVE") == 0) {
        rd_kafka_error_t *error =
            (gains ? rd_kafka_incremental_assign : rd_kafka_incremental_unassign)(handle, list);
        code = rd_kafka_error_code(error);
        rd_kafka_error_destroy(error);
    } else {
        code = rd_kafka_assign(handle, gains ? list : NULL);
    }
    if (code && !consumer->failure.status)
        wc_fail(&consumer->failure, WC_RETRY, "Kafka's group: %s", rd_kafka_err2str(code));
}
