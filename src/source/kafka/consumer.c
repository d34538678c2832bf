#include "consumer.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "engine/destination.h"
#include "engine/source_type.h"
#include "format/message.h"
#include "state/position_table.h"

enum { TEND_EVERY_MS = 100, REPORT_EVERY_MS = 5000, SHORT_POLL_MS = 5, CLOCK_EVERY = 64 };
enum { FAREWELL_MS = 1000, HAS_QUEUE_BACKOFF = 0x020200ff };

static enum wc_status
fail_out_of_range(const char *part, int64_t offset, struct wc_error *err)
{
    return wc_fail(err, WC_FAILED,
                   "%s no longer has offset %" PRId64 ", where the target stands: it was deleted "
                   "before it was applied; keep messages for longer, and " START_OVER,
                   part, offset);
}

static int64_t
next_offset(const struct partition *partition)
{
    return WC_MAX(partition->received, partition->cursor.offset);
}

/*
 * The partition goes on at offset. A changefeed's topic may have gaps from compaction, which keeps
 * each row's last message.
 */
static enum wc_status
check_gap(struct consumer *consumer, struct partition *partition, int64_t offset,
          struct wc_error *err)
{
    int64_t next = next_offset(partition);
    if (offset <= next || (next > 0 && consumer->kind != KIND_WALCAP) ||
        consumer->settings->kafka.accept_gaps)
        return WC_OK;
    return wc_fail(err, WC_FAILED,
                   "%s has no messages from offset %" PRId64 " to %" PRId64 ": retention or "
                   "compaction removed them before they were applied; if the target has what they "
                   "held, give --accept-gaps, or else " START_OVER,
                   partition->part, next, offset - 1);
}

static enum wc_status
reach_end(struct consumer *consumer, struct partition *partition, int64_t end, struct wc_error *err)
{
    if (end < partition->cursor.offset)
        return fail_out_of_range(partition->part, partition->cursor.offset, err);
    WC_TRY(check_gap(consumer, partition, end, err));
    partition->at_end = partition->fetched_all = true;
    return WC_OK;
}

static enum wc_status
take_trouble(struct consumer *consumer, const rd_kafka_message_t *message,
             struct partition *partition, struct wc_error *err)
{
    const char *reason = rd_kafka_message_errstr(message);
    switch (message->err) {
    case RD_KAFKA_RESP_ERR__PARTITION_EOF:
        return partition ? reach_end(consumer, partition, message->offset, err) : WC_OK;
    case RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET:
    case RD_KAFKA_RESP_ERR_OFFSET_OUT_OF_RANGE:
        return partition ? fail_out_of_range(partition->part, partition->cursor.offset, err)
                         : fail_out_of_range("a partition", message->offset, err);
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
    case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC:
        if (consumer->settings->until)
            return wc_fail(err, WC_FAILED, "%s; check --topic", reason);
        log_warning("%s; waiting for it", reason);
        return WC_OK;
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_INCONSISTENT_GROUP_PROTOCOL:
    case RD_KAFKA_RESP_ERR_INVALID_SESSION_TIMEOUT:
        return wc_fail(
            err, WC_FAILED,
            "Kafka: %s; check the brokers' ACLs, and that the group's consumers have the "
            "same --strategy and properties",
            reason);
    default:
        /*
         * librdkafka may skip a batch that it could not read, so the session starts over from the
         * cursor.
         */
        return wc_fail(err, WC_RETRY, "Kafka%s%s: %s", partition ? ", " : "",
                       partition ? partition->part : "", reason);
    }
}

static void
meet_first_message(struct consumer *consumer, struct partition *partition, int64_t offset)
{
    int64_t low;
    rd_kafka_get_watermark_offsets(consumer->client.handle, partition->topic, partition->number,
                                   &low, &partition->goal);
    partition->goal = WC_MAX(partition->goal, offset + 1);
}

static enum wc_status
take(struct consumer *consumer, const rd_kafka_message_t *message, struct wc_error *err)
{
    struct partition *partition =
        message->rkt
            ? topics_find_partition(consumer, rd_kafka_topic_name(message->rkt), message->partition)
            : NULL;
    if (message->err)
        return take_trouble(consumer, message, partition, err);
    if (!partition)
        return WC_OK;
    struct sample *sample = &partition->cursor.sample;
    int64_t timestamp = rd_kafka_message_timestamp(message, NULL);
    if (sample->timestamp > 0 && message->offset == sample->offset &&
        timestamp != sample->timestamp)
        return wc_fail(err, WC_FAILED,
                       "%s has another message at offset %" PRId64 " than was applied, so the "
                       "topic was made again or has lost messages; " START_OVER,
                       partition->part, sample->offset);
    if (message->offset < next_offset(partition))
        return WC_OK;
    WC_TRY(check_gap(consumer, partition, message->offset, err));
    if (partition->held.len == 0)
        *sample = (struct sample){message->offset, timestamp};
    if (partition->goal < 0)
        meet_first_message(consumer, partition, message->offset);
    partition->received = message->offset + 1;
    partition->fetched_all = false;

    struct delivery delivery = {.offset = message->offset,
                                .key = {message->key, message->key_len},
                                .value = {message->payload, message->len}};
    rd_kafka_headers_t *headers;
    const void *header;
    struct wc_bytes chooser = delivery.key;
    if (!rd_kafka_message_headers(message, &headers)) {
        if (!rd_kafka_header_get_last(headers, BARRIER_HEADER, &header, &delivery.barrier.len))
            delivery.barrier.ptr = header;
        if (!rd_kafka_header_get_last(headers, PARTITION_HEADER, &header, &chooser.len))
            chooser.ptr = header;
    }
    delivery.home = partition_of(chooser, partition->siblings);
    return backlog_take(consumer, partition, &delivery, err);
}

/* Takes messages until none is ready, or for TEND_EVERY_MS. */
static enum wc_status
take_some(struct consumer *consumer, int wait_ms, bool *dry, struct wc_error *err)
{
    int64_t deadline = clock_ms() + TEND_EVERY_MS;
    for (unsigned count = 1; !consumer->done; count++) {
        rd_kafka_message_t *message =
            rd_kafka_consumer_poll(consumer->client.handle, count == 1 ? wait_ms : 0);
        enum wc_status status = consumer->failure.status;
        *dry = !message;
        if (status != WC_OK)
            *err = consumer->failure;
        else if (message)
            status = take(consumer, message, err);
        if (message)
            rd_kafka_message_destroy(message);
        if (status != WC_OK || *dry || (count % CLOCK_EVERY == 0 && clock_ms() >= deadline))
            return status;
    }
    return WC_OK;
}

static bool
has_caught_up(const struct consumer *consumer)
{
    for (const struct partition *each = consumer->partitions; each; each = each->hh.next)
        if (!(each->at_end && each->held.len == 0) &&
            !(each->goal >= 0 && each->cursor.offset >= each->goal))
            return false;
    return consumer->assigned;
}

static bool
expects_messages(const struct consumer *consumer)
{
    for (const struct partition *each = consumer->partitions; each; each = each->hh.next)
        if (!each->fetched_all && !each->paused)
            return true;
    return false;
}

/*
 * Once its queue has been full, librdkafka fetches nothing for a second, however soon that is
 * emptied. Later versions have a property for that; in earlier ones any request ends the sleep.
 */
static void
wake_fetcher(struct consumer *consumer)
{
    client_ping(&consumer->client, KAFKA_POLL_MS);
}

static enum wc_status
rest(struct consumer *consumer, bool has_waited, int *wait_ms, struct wc_error *err)
{
    bool expects = expects_messages(consumer);
    *wait_ms = expects || consumer->held_size > 0 ? SHORT_POLL_MS : KAFKA_POLL_MS;
    if (expects && has_waited && rd_kafka_version() < HAS_QUEUE_BACKOFF)
        wake_fetcher(consumer);
    if (consumer->staging)
        staging_idle(consumer->staging);
    return feed_idle(consumer->feed, err);
}

static enum wc_status
check_brokers(struct consumer *consumer, struct wc_error *err)
{
    struct client *client = &consumer->client;
    rd_kafka_poll(client->handle, 0);
    if (client->lost_all && consumer->settings->no_loop)
        return wc_fail(err, WC_RETRY, "lost the connection to Kafka at %s", client->brokers);
    return WC_OK;
}

static enum wc_status
consume(struct consumer *consumer, struct wc_error *err)
{
    int64_t reported_ms = clock_ms();
    WC_TRY(group_join(consumer, err));
    for (int wait_ms = 0; !consumer->done;) {
        bool dry = false;
        bool moved;
        bool more;
        WC_TRY(take_some(consumer, wait_ms, &dry, err));
        WC_TRY(backlog_advance(consumer, &moved, err));
        WC_TRY(cursor_commit(consumer, err));
        WC_TRY(changefeeds_store(consumer, err));
        WC_TRY(changefeeds_apply(consumer, &more, err));
        WC_TRY(check_brokers(consumer, err));
        consumer->done |= feed_done(consumer->feed) ||
                          (consumer->settings->until && !more && has_caught_up(consumer));
        if (clock_ms() - reported_ms >= REPORT_EVERY_MS) {
            WC_TRY(group_save(consumer, err));
            reported_ms = clock_ms();
        }
        if (dry && !moved && !more)
            WC_TRY(rest(consumer, wait_ms > 0, &wait_ms, err));
        else
            wait_ms = 0;
    }
    return group_save(consumer, err);
}

static enum wc_status
consumer_read(struct source *source, struct feed *feed, struct wc_error *err)
{
    struct consumer *consumer = (struct consumer *)source;
    struct wc_error later;
    consumer->feed = feed;
    consumer->row_builder = row_builder_new(consumer->target, feed, consumer->settings->rules);
    enum wc_status status = consume(consumer, err);
    /* What came before a bad message is kept. */
    if (status != WC_OK && !consumer->feed_failed && cursor_commit(consumer, &later) != WC_OK)
        log_warning("could not save the progress up to the failure: %s", later.message);
    changefeeds_close(consumer);
    group_forget_all(consumer);
    row_builder_free(consumer->row_builder);
    consumer->feed = NULL;
    /* The group gave up on this process while it was silent. It may join again. */
    if (status == WC_FAILED && err->cause == WC_CAUSE_TAKEN_OVER)
        status = err->status = WC_RETRY;
    return status;
}

static void
consumer_close(struct source *source)
{
    struct consumer *consumer = (struct consumer *)source;
    /* Leaving the group spares the others a wait, but takes long when no broker answers. */
    if (consumer->client.reached && client_ping(&consumer->client, FAREWELL_MS))
        rd_kafka_consumer_close(consumer->client.handle);
    if (consumer->ends)
        rd_kafka_topic_partition_list_destroy(consumer->ends);
    client_close(&consumer->client);
    staging_close(consumer->staging);
    db_close(consumer->target);
    event_parser_free(consumer->parser);
    wc_buf_free(&consumer->text);
    free(consumer);
}

static const char *
security_protocol(const struct settings *settings)
{
    const struct changefeed_settings *tls = &settings->changefeed;
    bool secure = tls->tls_ca_certificate || tls->tls_certificate || tls->insecure_skip_verify;
    if (settings->kafka.sasl_mechanism)
        return secure ? "sasl_ssl" : "sasl_plaintext";
    return secure ? "ssl" : NULL;
}

static enum wc_status
connect_to_brokers(struct consumer *consumer, struct wc_error *err)
{
    const struct kafka_settings *kafka = &consumer->settings->kafka;
    const struct changefeed_settings *tls = &consumer->settings->changefeed;
    const struct property properties[] = {
        {"group.id", kafka->group, true},
        {"enable.auto.commit", "false", true},
        {"enable.auto.offset.store", "false", true},
        {"enable.partition.eof", "true", true},
        {"auto.offset.reset", "error", true},
        {"partition.assignment.strategy",
         strcmp(kafka->strategy, "sticky") == 0 ? "cooperative-sticky" : kafka->strategy, true},
        {"session.timeout.ms", "10000", false},
        {"heartbeat.interval.ms", "500", false},
        {"max.poll.interval.ms", "3600000", false},
        {"topic.metadata.refresh.interval.ms", "5000", false},
        {"fetch.wait.max.ms", "100", false},
        {"fetch.queue.backoff.ms", rd_kafka_version() < HAS_QUEUE_BACKOFF ? NULL : "10", false},
        {"fetch.max.bytes", "8388608", false},
        {"queued.max.messages.kbytes", "16384", false},
        {"queued.min.messages", "50000", false},
        {"security.protocol", security_protocol(consumer->settings), false},
        {"sasl.mechanisms", kafka->sasl_mechanism, false},
        {"sasl.username", kafka->sasl_user, false},
        {"sasl.password", kafka->sasl_password, false},
        {"ssl.ca.location", tls->tls_ca_certificate, false},
        {"ssl.certificate.location", tls->tls_certificate, false},
        {"ssl.key.location", tls->tls_private_key, false},
        {"enable.ssl.certificate.verification", tls->insecure_skip_verify ? "false" : NULL, false},
        {0},
    };
    struct wc_buf brokers = {0};
    for (size_t i = 0; i < kafka->brokers.count; i++)
        wc_buf_printf(&brokers, "%s%s", i ? "," : "", kafka->brokers.items[i]);
    consumer->client.brokers = wc_buf_text(&brokers);
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set_rebalance_cb(conf, group_on_rebalance);
    return client_open(&consumer->client, RD_KAFKA_CONSUMER, conf, properties, err);
}

static enum wc_status
check_settings(const struct settings *settings, struct wc_error *err)
{
    const struct kafka_settings *kafka = &settings->kafka;
    if (!settings->destination->is_database)
        return wc_fail(err, WC_USAGE, "walcap kafka applies to a database; give one as --target");
    if (settings->until && strcmp(settings->until, "now") != 0)
        return wc_fail(err, WC_USAGE,
                       "topics share no position; walcap kafka takes only --until now");
    if (!kafka->sasl_mechanism && (kafka->sasl_user || kafka->sasl_password))
        return wc_fail(err, WC_USAGE, "--sasl-user and --sasl-password need --sasl-mechanism");
    return WC_OK;
}

static enum wc_status
open_both(struct consumer *consumer, struct wc_error *err)
{
    const struct settings *settings = consumer->settings;
    struct source_id *source_id = &consumer->source.source_id;
    WC_TRY(connect_to_brokers(consumer, err));
    char *cluster = rd_kafka_clusterid(consumer->client.handle, (int)settings->timeout_ms);
    if (!cluster)
        return wc_fail(err, WC_RETRY, "Kafka at %s does not tell its cluster's id",
                       consumer->client.brokers);
    snprintf(source_id->database, sizeof source_id->database, "Kafka cluster %s", cluster);
    snprintf(source_id->reader, sizeof source_id->reader, "%s", settings->kafka.group);
    rd_kafka_mem_free(consumer->client.handle, cluster);
    consumer->node = source_id_node(source_id, settings);
    return db_open("target", settings->target, settings, &consumer->target, err);
}

static enum wc_status
open_source(const struct settings *settings, struct status *status, struct source **out,
            struct wc_error *err)
{
    WC_TRY(check_settings(settings, err));
    struct consumer *consumer = wc_alloc(sizeof *consumer);
    consumer->source =
        (struct source){.database_name = "kafka", .read = consumer_read, .close = consumer_close};
    consumer->settings = settings;
    consumer->client = (struct client){.settings = settings, .status = status};
    consumer->parser = event_parser_new();
    if (open_both(consumer, err) != WC_OK) {
        consumer_close(&consumer->source);
        return err->status;
    }
    *out = &consumer->source;
    return WC_OK;
}

const struct source_type kafka_source = {
    .traits = {.stages_changes = true},
    .open = open_source,
};
