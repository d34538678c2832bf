#include "client.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/signals.h"
#include "base/text.h"

enum { WARN_EVERY_MS = 10000, ANSWER_MS = 2000, HAS_SOUND_SCRAM = 0x020601ff };

static const struct property shared_properties[] = {
    {"client.id", "walcap", false},
    {"socket.keepalive.enable", "true", false},
    {"reconnect.backoff.max.ms", "1000", false},
    {"allow.auto.create.topics", "false", false},
    {"bootstrap.servers", NULL, true},
    {"metadata.broker.list", NULL, true},
    {0},
};

static void
on_log(const rd_kafka_t *handle, int level, const char *facility, const char *text)
{
    (void)handle;
    (void)level;
    log_debug("librdkafka: %s: %s", facility, text);
}

static void
on_error(rd_kafka_t *handle, int code, const char *reason, void *opaque)
{
    (void)handle;
    struct client *client = opaque;
    bool refused = code == RD_KAFKA_RESP_ERR__AUTHENTICATION || code == RD_KAFKA_RESP_ERR__SSL;
    client->lost_all |= client->reached && code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN;
    if (code == RD_KAFKA_RESP_ERR__FATAL || code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN)
        return;
    if (client->trouble.status != WC_FAILED) {
        wc_fail(&client->trouble, refused ? WC_FAILED : WC_RETRY, "%s", reason);
        /* librdkafka has one code for every failure to log in. */
        if (strstr(reason, "invalid credentials"))
            client->trouble.cause = WC_CAUSE_BAD_CREDENTIALS;
    }
    if (client->reached && clock_ms() - client->warned_ms >= WARN_EVERY_MS) {
        log_warning("Kafka: %s; trying again", reason);
        client->warned_ms = clock_ms();
        if (client->status)
            client->status->retries++;
    }
}

static enum wc_status
set(rd_kafka_conf_t *conf, const char *name, const char *value, struct wc_error *err)
{
    char reason[512];
    if (!value || rd_kafka_conf_set(conf, name, value, reason, sizeof reason) == RD_KAFKA_CONF_OK)
        return WC_OK;
    return wc_fail(err, WC_USAGE, "Kafka property %s: %s; see librdkafka's CONFIGURATION.md", name,
                   reason);
}

static enum wc_status
set_all(rd_kafka_conf_t *conf, const struct property *properties, struct wc_error *err)
{
    for (; properties->name; properties++)
        WC_TRY(set(conf, properties->name, properties->value, err));
    return WC_OK;
}

static bool
is_fixed(const struct property *properties, const char *name)
{
    /* librdkafka takes a topic's properties with this prefix too. */
    name += strncmp(name, "topic.", 6) == 0 ? 6 : 0;
    for (; properties->name; properties++)
        if (properties->fixed && strcmp(properties->name, name) == 0)
            return true;
    return false;
}

static enum wc_status
set_users(rd_kafka_conf_t *conf, const struct property *own, const char *text, struct wc_error *err)
{
    const char *equals = strchr(text, '=');
    if (!equals)
        return wc_fail(err, WC_USAGE, "--kafka-property takes NAME=VALUE, and one has no =");
    char *name = wc_format("%.*s", (int)(equals - text), text);
    enum wc_status status =
        is_fixed(own, name) || is_fixed(shared_properties, name)
            ? wc_fail(err, WC_USAGE, "walcap sets the Kafka property %s itself; leave it out", name)
            : set(conf, name, equals + 1, err);
    free(name);
    return status;
}

static enum wc_status
configure(struct client *client, rd_kafka_conf_t *conf, const struct property *own,
          struct wc_error *err)
{
    const struct string_list *users = &client->settings->kafka.properties;
    if (!*client->brokers || strpbrk(client->brokers, "@/?= "))
        return wc_fail(err, WC_USAGE,
                       "Kafka's brokers are HOST:PORT[,HOST:PORT]... and no more; give a user, a "
                       "password or other settings with --kafka-property");
    rd_kafka_conf_set_opaque(conf, client);
    rd_kafka_conf_set_log_cb(conf, on_log);
    rd_kafka_conf_set_error_cb(conf, on_error);
    WC_TRY(set_all(conf, shared_properties, err));
    WC_TRY(set_all(conf, own, err));
    for (size_t i = 0; i < users->count; i++)
        WC_TRY(set_users(conf, own, users->items[i], err));
    return set(conf, "bootstrap.servers", client->brokers, err);
}

bool
client_ping(struct client *client, int wait_ms)
{
    const struct rd_kafka_metadata *metadata;
    if (rd_kafka_metadata(client->handle, 0, NULL, &metadata, wait_ms))
        return false;
    rd_kafka_metadata_destroy(metadata);
    return true;
}

/* Old versions of librdkafka repeat SCRAM's nonce, which Kafka 4 treats as a wrong password. */
static bool
sends_faulty_scram(const struct client *client)
{
    char mechanism[32] = "";
    size_t size = sizeof mechanism;
    rd_kafka_conf_get(rd_kafka_conf(client->handle), "sasl.mechanisms", mechanism, &size);
    return has_prefix(mechanism, "SCRAM") && rd_kafka_version() < HAS_SOUND_SCRAM;
}

static enum wc_status
fail_refused(const struct client *client, struct wc_error *err)
{
    wc_fail(err, WC_FAILED, "cannot connect to Kafka: %s", client->trouble.message);
    if (client->trouble.cause != WC_CAUSE_BAD_CREDENTIALS || !sends_faulty_scram(client))
        return wc_remedy(err, "check the properties of TLS and SASL");
    return wc_remedy(err,
                     "Kafka 4 says that of a right password too, because librdkafka before 2.6.1 "
                     "has a fault in SCRAM, and this is %s; run walcap with librdkafka 2.6.1 or "
                     "later, or log in with PLAIN over TLS",
                     rd_kafka_version_str());
}

static enum wc_status
reach(struct client *client, struct wc_error *err)
{
    int64_t deadline = clock_ms() + client->settings->timeout_ms;
    for (int wait_ms = 2 * KAFKA_POLL_MS;; wait_ms = WC_MIN(2 * wait_ms, ANSWER_MS)) {
        if (client_ping(client, wait_ms)) {
            client->reached = true;
            client->warned_ms = clock_ms() - WARN_EVERY_MS;
            return WC_OK;
        }
        rd_kafka_poll(client->handle, 0);
        if (client->trouble.status == WC_FAILED)
            return fail_refused(client, err);
        if (clock_ms() >= deadline || !signals_sleep(KAFKA_POLL_MS / 10))
            return wc_fail(err, WC_RETRY,
                           "no Kafka broker answers at %s: %s; check the address and the property "
                           "security.protocol",
                           client->brokers,
                           client->trouble.status ? client->trouble.message : "timed out");
    }
}

enum wc_status
client_open(struct client *client, rd_kafka_type_t type, rd_kafka_conf_t *conf,
            const struct property *properties, struct wc_error *err)
{
    char reason[512];
    if (configure(client, conf, properties, err) == WC_OK) {
        client->handle = rd_kafka_new(type, conf, reason, sizeof reason);
        if (client->handle)
            return reach(client, err);
        wc_fail(err, WC_USAGE, "Kafka's properties: %s", reason);
    }
    rd_kafka_conf_destroy(conf);
    return err->status;
}

void
client_close(struct client *client)
{
    if (client->handle)
        rd_kafka_destroy_flags(client->handle, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
    free(client->brokers);
}

int64_t
client_number(const struct client *client, const char *property)
{
    char text[32] = "";
    size_t size = sizeof text;
    rd_kafka_conf_get(rd_kafka_conf(client->handle), property, text, &size);
    return strtoll(text, NULL, 10);
}

enum wc_status
client_count_partitions(struct client *client, const char *topic, int32_t *count,
                        struct wc_error *err)
{
    const struct rd_kafka_metadata *metadata;
    rd_kafka_topic_t *handle = rd_kafka_topic_new(client->handle, topic, NULL);
    if (!handle)
        return wc_fail(err, WC_FAILED, "topic %s: %s", topic,
                       rd_kafka_err2str(rd_kafka_last_error()));
    rd_kafka_resp_err_t code = rd_kafka_metadata(client->handle, 0, handle, &metadata, ANSWER_MS);
    rd_kafka_topic_destroy(handle);
    if (code)
        return wc_fail(err, WC_RETRY, "topic %s: %s", topic, rd_kafka_err2str(code));

    *count = metadata->topic_cnt == 1 ? metadata->topics[0].partition_cnt : 0;
    code = metadata->topic_cnt == 1 ? metadata->topics[0].err : 0;
    rd_kafka_metadata_destroy(metadata);
    if (!code && *count > 0)
        return WC_OK;
    if (!code || code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART ||
        code == RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE)
        return wc_fail(err, WC_MISSING, "topic %s does not exist", topic);
    return wc_fail(err, WC_FAILED, "topic %s: %s; check its name and the brokers' ACLs", topic,
                   rd_kafka_err2str(code));
}
