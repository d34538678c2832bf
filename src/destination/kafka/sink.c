/*
 * A partition gets its messages in order and without a gap, and after a crash some of them again.
 * That is what lets a consumer drop repeats by the last identity that it has seen.
 */
#include <stdlib.h>

#include "base/clock.h"
#include "base/signals.h"
#include "producer.h"

/* Well short of the day after which a broker forgets a producer. */
enum { REMEMBERED_MS = 10 * 60 * 1000 };

static const struct property properties[] = {
    {"enable.idempotence", "true", true},
    {"enable.gapless.guarantee", "true", true},
    {"message.timeout.ms", "0", true},
    {"delivery.timeout.ms", NULL, true},
    {"acks", NULL, true},
    {"request.required.acks", NULL, true},
    {"retries", NULL, true},
    {"message.send.max.retries", NULL, true},
    {"partitioner", NULL, true},
    {"transactional.id", NULL, true},
    {"delivery.report.only.error", NULL, true},
    {"queue.buffering.max.kbytes", "32768", false},
    {0},
};

static enum wc_status
drain(struct producer *producer, struct wc_error *err)
{
    return acks_await(producer, &producer->acknowledged, producer->sent, err);
}

static rd_kafka_resp_err_t
enqueue(struct producer *producer, struct lane *lane, const struct message *message)
{
    rd_kafka_headers_t *headers = NULL;
    if (message->header_name.ptr) {
        headers = rd_kafka_headers_new(1);
        rd_kafka_header_add(headers, (const char *)message->header_name.ptr,
                            (ssize_t)message->header_name.len, message->header_value.ptr,
                            (ssize_t)message->header_value.len);
    }
    rd_kafka_resp_err_t code =
        rd_kafka_producev(producer->client.handle, RD_KAFKA_V_RKT(lane->topic->handle),
                          RD_KAFKA_V_PARTITION((int32_t)(lane - lane->topic->lanes)),
                          RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY),
                          RD_KAFKA_V_KEY(message->key.ptr, message->key.len),
                          RD_KAFKA_V_VALUE((void *)message->value.ptr, message->value.len),
                          RD_KAFKA_V_HEADERS(headers), RD_KAFKA_V_OPAQUE(lane), RD_KAFKA_V_END);
    if (code && headers)
        rd_kafka_headers_destroy(headers);
    return code;
}

static enum wc_status
send_to(struct producer *producer, struct lane *lane, const struct message *message,
        struct wc_error *err)
{
    size_t size = message->key.len + message->value.len;
    for (;;) {
        uint64_t acknowledged = producer->acknowledged;
        rd_kafka_resp_err_t code = enqueue(producer, lane, message);
        if (!code)
            break;
        if (code != RD_KAFKA_RESP_ERR__QUEUE_FULL && code != RD_KAFKA_RESP_ERR__FATAL)
            return fail_to_send(lane->topic, message->key, size, code, err);
        if (code == RD_KAFKA_RESP_ERR__QUEUE_FULL && acknowledged == producer->sent &&
            size >= (size_t)client_number(&producer->client, "queue.buffering.max.kbytes") << 10) {
            fail_to_send(lane->topic, message->key, size, RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE,
                         err);
            return wc_remedy(err, "the property queue.buffering.max.kbytes must hold it too");
        }
        if (code == RD_KAFKA_RESP_ERR__FATAL)
            WC_TRY(acks_await(producer, &producer->acknowledged, UINT64_MAX, err));
        WC_TRY(acks_await(producer, &producer->acknowledged,
                          WC_MIN(acknowledged + 1, producer->sent), err));
    }
    lane->sent++;
    producer->sent++;
    return WC_OK;
}

/* Appends a pointer to each topic of a barrier. Tables may share one, which then comes twice. */
static enum wc_status
list_topics(struct producer *producer, struct topic *first, const struct message *message,
            struct wc_buf *out, struct wc_error *err)
{
    struct wc_bytes rest = message->other_topics;
    wc_buf_put(out, (const void *)&first, sizeof(struct topic *));
    if (wc_bytes_equal(message->topic, rest))
        return WC_OK;
    while (rest.len > 0) {
        const uint8_t *space = memchr(rest.ptr, ' ', rest.len);
        struct wc_bytes name = {rest.ptr, space ? (size_t)(space - rest.ptr) : rest.len};
        struct topic *topic;
        WC_TRY(topics_get(producer, name, message->table, &topic, err));
        wc_buf_put(out, (const void *)&topic, sizeof(struct topic *));
        rest = wc_bytes_after(rest, name.len + (space != NULL));
    }
    return WC_OK;
}

static enum wc_status
send_barrier(struct producer *producer, struct topic *first, struct message message,
             struct wc_error *err)
{
    struct wc_buf list = {0};
    enum wc_status status = list_topics(producer, first, &message, &list, err);
    struct topic **topics = (struct topic **)(void *)list.ptr;
    size_t count = list.len / sizeof(struct topic *);
    if (status == WC_OK && !message.only_own_topics)
        status = drain(producer, err);

    struct wc_buf header = {0};
    int64_t now = clock_pg_micros();
    producer->last_stamp = WC_MAX(producer->last_stamp + 1, now);
    wc_buf_put_int(&header, producer->last_stamp);
    for (size_t i = 0; i < count; i++)
        wc_buf_printf(&header, " %s:%d", topics[i]->name, topics[i]->lane_count);
    message.header_name = wc_bytes_of(BARRIER_HEADER);
    message.header_value = wc_buf_bytes(&header);
    for (size_t i = 0; i < count; i++) {
        size_t earliest = 0;
        while (topics[earliest] != topics[i])
            earliest++;
        for (int32_t k = 0; earliest == i && k < topics[i]->lane_count && status == WC_OK; k++) {
            status = send_to(producer, &topics[i]->lanes[k], &message, err);
            topics[i]->lanes[k].used_ms = clock_ms();
        }
    }
    wc_buf_free(&header);
    wc_buf_free(&list);
    return status == WC_OK ? drain(producer, err) : status;
}

static enum wc_status
send_row(struct producer *producer, struct topic *topic, const struct message *message,
         int64_t now_ms, struct wc_error *err)
{
    bool by_header = wc_bytes_equal(message->header_name, wc_bytes_of(PARTITION_HEADER));
    struct lane *lane = &topic->lanes[partition_of(by_header ? message->header_value : message->key,
                                                   topic->lane_count)];
    bool known = lane->sent > 0 && now_ms - lane->used_ms < REMEMBERED_MS;
    lane->used_ms = now_ms;
    WC_TRY(send_to(producer, lane, message, err));
    /* A broker that does not know the producer would take a second batch after refusing a first. */
    return known ? WC_OK : acks_await(producer, &lane->acknowledged, lane->sent, err);
}

static enum wc_status
producer_write(struct sink *sink, struct wc_bytes bytes, struct wc_error *err)
{
    struct producer *producer = (struct producer *)sink;
    int64_t now_ms = clock_ms();
    WC_TRY(acks_check(producer, &(struct patience){0}, err));
    while (bytes.len > 0) {
        struct message message;
        struct topic *topic;
        message_take(&bytes, &message);
        WC_TRY(topics_get(producer, message.topic, message.table, &topic, err));
        WC_TRY(message.every_partition ? send_barrier(producer, topic, message, err)
                                       : send_row(producer, topic, &message, now_ms, err));
    }
    return WC_OK;
}

static void
producer_mark(struct sink *sink, struct bound_output *out)
{
    struct producer *producer = (struct producer *)sink;
    pthread_mutex_lock(&producer->lock);
    for (struct topic *topic = producer->topics; topic; topic = topic->hh.next)
        for (int32_t i = 0; i < topic->lane_count; i++)
            topic->lanes[i].marked = topic->lanes[i].sent;
    pthread_mutex_unlock(&producer->lock);
    out->offset = -1;
    out->check = 0;
}

static enum wc_status
producer_sync(struct sink *sink, struct wc_error *err)
{
    struct producer *producer = (struct producer *)sink;
    enum wc_status status = acks_check(producer, &(struct patience){0}, err);
    pthread_mutex_lock(&producer->lock);
    for (struct topic *topic = producer->topics; topic; topic = topic->hh.next) {
        for (int32_t i = 0; i < topic->lane_count && status == WC_OK; i++) {
            uint64_t goal = topic->lanes[i].marked;
            pthread_mutex_unlock(&producer->lock);
            status = acks_await(producer, &topic->lanes[i].acknowledged, goal, err);
            pthread_mutex_lock(&producer->lock);
        }
    }
    pthread_mutex_unlock(&producer->lock);
    return status;
}

static void
producer_close(struct sink *sink)
{
    struct producer *producer = (struct producer *)sink;
    producer->closing = true;
    if (producer->has_thread) {
        rd_kafka_queue_t *reports = rd_kafka_queue_get_main(producer->client.handle);
        rd_kafka_queue_yield(reports);
        rd_kafka_queue_destroy(reports);
        pthread_join(producer->thread, NULL);
    }
    struct topic *topic = producer->topics;
    HASH_CLEAR(hh, producer->topics);
    while (topic) {
        struct topic *next = topic->hh.next;
        rd_kafka_topic_destroy(topic->handle);
        free(topic->name);
        free(topic->table);
        free(topic->lanes);
        free(topic);
        topic = next;
    }
    client_close(&producer->client);
    pthread_cond_destroy(&producer->changed);
    pthread_mutex_destroy(&producer->lock);
    free(producer);
}

enum wc_status
kafka_sink_open(const struct destination_config *config, struct sink **out, struct wc_error *err)
{
    const struct settings *settings = config->settings;
    struct producer *producer = wc_alloc(sizeof *producer);
    producer->sink = (struct sink){.write = producer_write,
                                   .mark = producer_mark,
                                   .sync = producer_sync,
                                   .settle = sink_nothing_to_do,
                                   .reopen = sink_nothing_to_do,
                                   .close = producer_close};
    producer->client =
        (struct client){.settings = settings,
                        .status = config->status,
                        .brokers = wc_strdup(settings->target + strlen(KAFKA_SCHEME))};
    pthread_mutex_init(&producer->lock, NULL);
    pthread_cond_init(&producer->changed, NULL);

    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set_dr_msg_cb(conf, acks_on_report);
    producer->has_thread =
        client_open(&producer->client, RD_KAFKA_PRODUCER, conf, properties, err) == WC_OK &&
        signals_start_thread(&producer->thread, acks_serve, producer, err) == WC_OK;
    if (!producer->has_thread) {
        producer_close(&producer->sink);
        return err->status;
    }
    *out = &producer->sink;
    return WC_OK;
}
