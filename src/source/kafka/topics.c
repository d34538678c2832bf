/* The topics that the consumer reads, their partitions and their offsets. */
#include <regex.h>

#include "consumer.h"

/* As librdkafka has it, a name that starts with ^ is a regular expression. */
static bool
matches(const char *wanted, const char *topic)
{
    regex_t pattern;
    if (wanted[0] != '^' || regcomp(&pattern, wanted, REG_EXTENDED | REG_NOSUB) != 0)
        return strcmp(wanted, topic) == 0;
    bool found = regexec(&pattern, topic, 0, NULL, 0) == 0;
    regfree(&pattern);
    return found;
}

bool
topics_include(const struct consumer *consumer, const char *topic)
{
    const struct string_list *wanted = &consumer->settings->kafka.topics;
    for (size_t i = 0; i < wanted->count; i++)
        if (matches(wanted->items[i], topic))
            return true;
    return false;
}

enum wc_status
topics_list(struct consumer *consumer, rd_kafka_topic_partition_list_t *out, struct wc_error *err)
{
    const struct rd_kafka_metadata *metadata;
    rd_kafka_resp_err_t code = rd_kafka_metadata(consumer->client.handle, 1, NULL, &metadata,
                                                 (int)consumer->settings->timeout_ms);
    if (code)
        return wc_fail(err, WC_RETRY, "cannot list Kafka's topics: %s", rd_kafka_err2str(code));
    for (int i = 0; i < metadata->topic_cnt; i++)
        if (topics_include(consumer, metadata->topics[i].topic))
            rd_kafka_topic_partition_list_add_range(out, metadata->topics[i].topic, 0,
                                                    metadata->topics[i].partition_cnt - 1);
    rd_kafka_metadata_destroy(metadata);
    rd_kafka_topic_partition_list_sort(out, NULL, NULL);
    return WC_OK;
}

/* which is RD_KAFKA_OFFSET_BEGINNING or RD_KAFKA_OFFSET_END. */
enum wc_status
topics_ask_offsets(struct consumer *consumer, rd_kafka_topic_partition_list_t *list, int64_t which,
                   struct wc_error *err)
{
    for (int i = 0; i < list->cnt; i++)
        list->elems[i].offset = which;
    rd_kafka_resp_err_t code = rd_kafka_offsets_for_times(consumer->client.handle, list,
                                                          (int)consumer->settings->timeout_ms);
    for (int i = 0; i < list->cnt && !code; i++)
        code = list->elems[i].err;
    if (code)
        return wc_fail(err, WC_RETRY, "cannot list Kafka's offsets: %s", rd_kafka_err2str(code));
    return WC_OK;
}

enum wc_status
topics_list_ends(struct consumer *consumer, struct wc_error *err)
{
    if (consumer->ends)
        rd_kafka_topic_partition_list_destroy(consumer->ends);
    rd_kafka_topic_partition_list_t *ends = consumer->ends = rd_kafka_topic_partition_list_new(0);
    WC_TRY(topics_list(consumer, ends, err));
    rd_kafka_topic_partition_list_t *starts = rd_kafka_topic_partition_list_copy(ends);
    enum wc_status status = topics_ask_offsets(consumer, ends, RD_KAFKA_OFFSET_END, err);
    if (status == WC_OK)
        status = topics_ask_offsets(consumer, starts, RD_KAFKA_OFFSET_BEGINNING, err);
    for (int i = ends->cnt; i-- > 0;)
        if (starts->elems[i].offset >= ends->elems[i].offset)
            rd_kafka_topic_partition_list_del_by_idx(ends, i);
    rd_kafka_topic_partition_list_destroy(starts);
    for (struct partition *each = consumer->partitions; each; each = each->hh.next)
        each->listed = each->received;
    return status;
}

struct partition *
topics_find_partition(struct consumer *consumer, const char *topic, int32_t number)
{
    struct partition *found = consumer->recent;
    if (found && found->number == number && strcmp(found->topic, topic) == 0)
        return found;
    struct wc_buf *part = &consumer->text;
    part->len = 0;
    wc_buf_puts(part, topic);
    wc_buf_putc(part, '/');
    wc_buf_put_int(part, number);
    HASH_FIND(hh, consumer->partitions, part->ptr, part->len, found);
    consumer->recent = found;
    return found;
}
