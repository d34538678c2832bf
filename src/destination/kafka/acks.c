#include "base/clock.h"
#include "base/signals.h"
#include "producer.h"

enum { SHOWN_KEY = 200, STOP_PATIENCE_MS = 5000 };

enum wc_status
fail_to_send(const struct topic *topic, struct wc_bytes key, size_t size, rd_kafka_resp_err_t code,
             struct wc_error *err)
{
    if (!key.ptr)
        key = wc_bytes_of("null");
    /* Debezium's key may start with a long schema, and the values come after it. */
    const uint8_t *payload = memmem(key.ptr, key.len, "\"payload\":", 10);
    if (payload)
        key = wc_bytes_after(key, (size_t)(payload - key.ptr));
    wc_fail(err, WC_FAILED, "table %s, key %.*s%s: topic %s takes no message of %zu bytes: %s",
            topic->table, (int)WC_MIN(key.len, SHOWN_KEY), key.ptr,
            key.len > SHOWN_KEY ? "..." : "", topic->name, size, rd_kafka_err2str(code));
    if (code != RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE &&
        code != RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE)
        return wc_remedy(err, "correct the topic's settings or ACLs, and run walcap again");
    return wc_remedy(err, "raise both the topic's max.message.bytes and --kafka-property "
                          "message.max.bytes=N, or go on without the table, with --exclude-table");
}

/* A broker refuses a whole batch, and the largest message is then the likely cause. */
void
acks_on_report(rd_kafka_t *handle, const rd_kafka_message_t *report, void *opaque)
{
    (void)handle;
    struct producer *producer = (void *)((char *)opaque - offsetof(struct producer, client));
    struct lane *lane = report->_private;
    size_t size = report->key_len + report->len;
    bool consequence = report->err == RD_KAFKA_RESP_ERR__PURGE_QUEUE ||
                       report->err == RD_KAFKA_RESP_ERR__PURGE_INFLIGHT ||
                       report->err == RD_KAFKA_RESP_ERR_OUT_OF_ORDER_SEQUENCE_NUMBER;
    if (!report->err && !producer->refusal.status) {
        lane->acknowledged++;
        producer->acknowledged++;
    } else if (report->err && !producer->failed &&
               (!producer->refusal.status || (!consequence && size > producer->refused_size))) {
        fail_to_send(lane->topic, (struct wc_bytes){report->key, report->key_len}, size,
                     report->err, &producer->refusal);
        producer->refused_size = consequence ? 0 : size;
    }
}

void *
acks_serve(void *argument)
{
    struct producer *producer = argument;
    rd_kafka_t *handle = producer->client.handle;
    while (!producer->closing && !producer->failed) {
        char reason[512];
        rd_kafka_poll(handle, KAFKA_POLL_MS);
        bool fatal = rd_kafka_fatal_error(handle, reason, sizeof reason);
        if (fatal || producer->refusal.status) {
            /* The delivery report that names the refused message may not have arrived yet. */
            while (rd_kafka_poll(handle, KAFKA_POLL_MS) > 0)
                continue;
            if (!producer->refusal.status)
                wc_fail(&producer->refusal, WC_RETRY, "Kafka: %s", reason);
            producer->failed = true;
        }
        pthread_mutex_lock(&producer->lock);
        pthread_cond_broadcast(&producer->changed);
        pthread_mutex_unlock(&producer->lock);
    }
    return NULL;
}

enum wc_status
acks_check(struct producer *producer, struct patience *patience, struct wc_error *err)
{
    const struct settings *settings = producer->client.settings;
    if (producer->failed) {
        *err = producer->refusal;
        return err->status;
    }
    if (patience->since_ms == 0 || patience->acknowledged != producer->acknowledged)
        *patience = (struct patience){clock_ms(), producer->acknowledged};
    int64_t silence_ms = clock_ms() - patience->since_ms;
    if ((settings->no_loop && silence_ms >= settings->timeout_ms) ||
        (signals_stop_requested() && silence_ms >= STOP_PATIENCE_MS))
        return wc_fail(err, WC_FAILED,
                       "Kafka at %s has acknowledged nothing for %.0f s; no change is lost, as "
                       "the next run sends all that was not acknowledged",
                       producer->client.brokers, (double)silence_ms / 1000);
    return WC_OK;
}

enum wc_status
acks_await(struct producer *producer, const _Atomic uint64_t *count, uint64_t goal,
           struct wc_error *err)
{
    struct patience patience = {0};
    enum wc_status status = WC_OK;
    pthread_mutex_lock(&producer->lock);
    /* The thread wakes this one at least every KAFKA_POLL_MS. */
    while (*count < goal && (status = acks_check(producer, &patience, err)) == WC_OK)
        pthread_cond_wait(&producer->changed, &producer->lock);
    pthread_mutex_unlock(&producer->lock);
    return status;
}
