#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/signals.h"
#include "producer.h"

/* What a broker takes in one batch unless it is told otherwise. */
enum { BROKERS_LARGEST = 1048588, BATCH_HEADER = 1024, CREATE_MS = 4000 };

static rd_kafka_NewTopic_t *
describe_topic(const struct producer *producer, const char *name)
{
    int64_t partitions = producer->client.settings->kafka.topic_partitions;
    int64_t largest = client_number(&producer->client, "message.max.bytes");
    char reason[256];
    rd_kafka_NewTopic_t *topic =
        rd_kafka_NewTopic_new(name, partitions ? (int)partitions : -1, -1, reason, sizeof reason);
    if (largest > BROKERS_LARGEST) {
        char *size = wc_format("%" PRId64, largest + BATCH_HEADER);
        rd_kafka_NewTopic_set_config(topic, "max.message.bytes", size);
        free(size);
    }
    return topic;
}

/* WC_RETRY when the brokers gave no answer. */
static enum wc_status
create(struct producer *producer, const char *name, struct wc_error *err)
{
    rd_kafka_t *handle = producer->client.handle;
    rd_kafka_NewTopic_t *topic = describe_topic(producer, name);
    rd_kafka_queue_t *queue = rd_kafka_queue_new(handle);
    rd_kafka_CreateTopics(handle, &topic, 1, NULL, queue);
    rd_kafka_event_t *event = rd_kafka_queue_poll(queue, CREATE_MS);
    enum wc_status status = WC_RETRY;
    if (event && !rd_kafka_event_error(event)) {
        size_t count;
        const rd_kafka_topic_result_t *result = rd_kafka_CreateTopics_result_topics(
            rd_kafka_event_CreateTopics_result(event), &count)[0];
        rd_kafka_resp_err_t code = rd_kafka_topic_result_error(result);
        if (!code)
            log_info("created topic %s", name);
        if (!code || code == RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS)
            status = WC_OK;
        else if (code != RD_KAFKA_RESP_ERR_REQUEST_TIMED_OUT &&
                 code != RD_KAFKA_RESP_ERR_NOT_CONTROLLER &&
                 code != RD_KAFKA_RESP_ERR_THROTTLING_QUOTA_EXCEEDED)
            status = wc_fail(err, WC_FAILED,
                             "cannot create topic %s: %s; create it yourself, or leave its table "
                             "out with --exclude-table",
                             name, rd_kafka_topic_result_error_string(result));
    }
    rd_kafka_event_destroy(event);
    rd_kafka_queue_destroy(queue);
    rd_kafka_NewTopic_destroy(topic);
    return status;
}

static enum wc_status
find_or_create(struct producer *producer, struct topic *topic, struct wc_error *err)
{
    struct patience patience = {0};
    for (bool created = false;; signals_sleep(KAFKA_POLL_MS / 10)) {
        WC_TRY(acks_check(producer, &patience, err));
        enum wc_status status =
            client_count_partitions(&producer->client, topic->name, &topic->lane_count, err);
        if (status == WC_OK || status == WC_FAILED)
            return status;
        if (status == WC_MISSING && !created) {
            status = create(producer, topic->name, err);
            if (status == WC_FAILED)
                return status;
            created = status == WC_OK;
        }
    }
}

enum wc_status
topics_get(struct producer *producer, struct wc_bytes name, const char *table, struct topic **out,
           struct wc_error *err)
{
    HASH_FIND(hh, producer->topics, name.ptr, name.len, *out);
    if (*out)
        return WC_OK;

    struct topic found = {.name = wc_format("%.*s", (int)name.len, name.ptr)};
    if (find_or_create(producer, &found, err) != WC_OK) {
        free(found.name);
        return err->status;
    }
    struct topic *topic = wc_alloc(sizeof *topic);
    *topic = found;
    topic->table = wc_strdup(table);
    topic->handle = rd_kafka_topic_new(producer->client.handle, topic->name, NULL);
    topic->lanes = wc_alloc((size_t)topic->lane_count * sizeof *topic->lanes);
    for (int32_t i = 0; i < topic->lane_count; i++)
        topic->lanes[i].topic = topic;
    pthread_mutex_lock(&producer->lock);
    HASH_ADD_KEYPTR(hh, producer->topics, topic->name, name.len, topic);
    pthread_mutex_unlock(&producer->lock);
    *out = topic;
    return WC_OK;
}

enum wc_status
kafka_sink_has_topics(struct sink *sink, const struct format_choice *choice, const char *schema,
                      bool *has, struct wc_error *err)
{
    const struct client *client = &((struct producer *)sink)->client;
    const struct rd_kafka_metadata *metadata;
    rd_kafka_resp_err_t code =
        rd_kafka_metadata(client->handle, 1, NULL, &metadata, (int)client->settings->timeout_ms);
    if (code)
        return wc_fail(err, WC_RETRY, "cannot list Kafka's topics: %s", rd_kafka_err2str(code));
    struct wc_buf start = {0};
    message_put_topic(choice, &(struct shape){.utf8_schema = schema ? schema : "", .utf8_name = ""},
                      &start);
    /* The dot after an empty schema. */
    if (!schema)
        start.len--;
    *has = false;
    for (int i = 0; i < metadata->topic_cnt; i++)
        *has |= strncmp(metadata->topics[i].topic, wc_buf_text(&start), start.len) == 0;
    wc_buf_free(&start);
    rd_kafka_metadata_destroy(metadata);
    return WC_OK;
}
