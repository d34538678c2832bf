/* What the producer and the consumer share: librdkafka's settings, and reaching a first broker. */
#ifndef WALCAP_KAFKA_CLIENT_H
#define WALCAP_KAFKA_CLIENT_H

#include <librdkafka/rdkafka.h>

#include "base/status.h"
#include "config/settings.h"

/* Of a barrier's message: "STAMP TOPIC:PARTITIONS", and " TOPIC:PARTITIONS" for a second topic. */
#define BARRIER_HEADER "walcap.barrier"

/* How long one wait in librdkafka lasts, between looks at whether to stop. */
enum { KAFKA_POLL_MS = 100 };

struct property {
    const char *name;
    const char *value; /* NULL leaves librdkafka's default */
    bool fixed;        /* walcap's guarantees depend on it, so no user may set it */
};

/* librdkafka's opaque pointer is this. Its error callback runs in whichever one thread calls
 * rd_kafka_poll. */
struct client {
    rd_kafka_t *handle;
    const struct settings *settings;
    struct status *status;
    char *brokers;
    bool reached;
    bool lost_all;           /* every broker was down at some time after that */
    struct wc_error trouble; /* the last error that librdkafka reported */
    int64_t warned_ms;
};

/*
 * Takes conf over, adds properties, which end with a NULL name, and then the user's. Returns once a
 * broker has answered. Even after a failure the client is to be closed.
 */
WC_MUST_CHECK enum wc_status client_open(struct client *client, rd_kafka_type_t type,
                                         rd_kafka_conf_t *conf, const struct property *properties,
                                         struct wc_error *err);
void client_close(struct client *client);

/* Whether a broker answers within that time. */
bool client_ping(struct client *client, int wait_ms);

/* The value that a property has ended up with. */
int64_t client_number(const struct client *client, const char *property);

/* WC_RETRY when no broker answered, and WC_MISSING when the topic does not exist, or not yet. */
WC_MUST_CHECK enum wc_status client_count_partitions(struct client *client, const char *topic,
                                                     int32_t *count, struct wc_error *err);

/* A key's partition as Java's client chooses it, so that topics of both can be joined. */
static inline int32_t
partition_of(struct wc_bytes key, int32_t count)
{
    if (!key.ptr || count == 1)
        return 0;
    return rd_kafka_msg_partitioner_murmur2(NULL, key.ptr, key.len, count, NULL, NULL);
}

#endif
