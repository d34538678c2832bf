/* The destination of --target kafka://BROKERS: a topic for each table. */
#include "format/message.h"
#include "kafka/absent.h"
#include "sink.h"

static const char *const flags[] = {"topic-partitions", "kafka-property", NULL};

/* walcap kafka configures its consumer with them. */
static bool
shares_flag(const struct settings *settings, const char *flag)
{
    (void)flag;
    return settings->kafka.topics.count > 0;
}

#ifndef WITH_KAFKA
enum wc_status
kafka_sink_open(const struct destination_config *config, struct sink **out, struct wc_error *err)
{
    (void)config;
    (void)out;
    return kafka_fail_absent(err);
}
#endif

static enum wc_status
name_topics(const struct settings *settings, const struct format_choice *choice,
            char name[PATH_MAX], struct wc_error *err)
{
    (void)err;
    snprintf(name, PATH_MAX, "%s/%s", settings->target,
             choice->topic_prefix ? choice->topic_prefix : DEFAULT_TOPIC_PREFIX);
    return WC_OK;
}

static void
check(struct checklist *list, const struct settings *settings)
{
    struct status status = {0};
    struct destination_config config = {.settings = settings, .status = &status};
    struct sink *sink = NULL;
    struct wc_error err;
    if (checklist_passes(list, "target", kafka_sink_open(&config, &sink, &err), &err))
        checklist_add(list, "target", CHECK_OK, "a Kafka broker answers");
    if (sink)
        sink->close(sink);
}

const struct destination kafka_destination = {
    .title = "Kafka",
    .scheme = KAFKA_SCHEME,
    .takes_messages = true,
    .flags = flags,
    .flags_need = "a kafka:// --target",
    .shares_flag = shares_flag,
    .open = kafka_sink_open,
    .name = name_topics,
    .check = check,
#ifdef WITH_KAFKA
    .has_tables = kafka_sink_has_topics,
#endif
};
