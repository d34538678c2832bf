/* The state of the sink. sink.c sends, topics.c finds and makes topics, and acks.c waits. */
#ifndef WALCAP_DESTINATION_KAFKA_PRODUCER_H
#define WALCAP_DESTINATION_KAFKA_PRODUCER_H

#include <uthash.h>

#include "format/message.h"
#include "kafka/client.h"
#include "sink.h"

/* Counts of messages. A partition acknowledges them in the order they were sent. */
struct lane {
    struct topic *topic;
    uint64_t sent;
    uint64_t marked; /* under the lock */
    _Atomic uint64_t acknowledged;
    int64_t used_ms;
};

struct topic {
    char *name;
    char *table;
    rd_kafka_topic_t *handle;
    int32_t lane_count;
    struct lane *lanes; /* one for each partition */
    UT_hash_handle hh;
};

struct producer {
    struct sink sink;
    struct client client;
    struct topic *topics; /* changed under the lock */
    uint64_t sent;
    int64_t last_stamp;

    pthread_t thread; /* serves librdkafka's reports */
    bool has_thread;
    _Atomic bool closing;
    _Atomic uint64_t acknowledged;
    struct wc_error refusal; /* the thread's own, until it sets failed */
    size_t refused_size;
    _Atomic bool failed;
    pthread_mutex_t lock;
    pthread_cond_t changed;
};

/* One wait for the brokers. Zero it before the first use. */
struct patience {
    int64_t since_ms;
    uint64_t acknowledged;
};

/* Fails after a broker's refusal, and during an outage once a stop is requested. */
WC_MUST_CHECK enum wc_status acks_check(struct producer *producer, struct patience *patience,
                                        struct wc_error *err);

/* Returns once count, which acknowledgements raise, has reached goal. */
WC_MUST_CHECK enum wc_status acks_await(struct producer *producer, const _Atomic uint64_t *count,
                                        uint64_t goal, struct wc_error *err);

void acks_on_report(rd_kafka_t *handle, const rd_kafka_message_t *report, void *opaque);
void *acks_serve(void *argument);

/* Says why a message of that size cannot be sent, with its table and key. */
enum wc_status fail_to_send(const struct topic *topic, struct wc_bytes key, size_t size,
                            rd_kafka_resp_err_t code, struct wc_error *err);

/* Makes the topic if it is missing. It keeps the partitions that it has now for the whole run. */
WC_MUST_CHECK enum wc_status topics_get(struct producer *producer, struct wc_bytes name,
                                        const char *table, struct topic **out,
                                        struct wc_error *err);

#endif
