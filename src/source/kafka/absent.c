/* What a build without librdkafka has. */
#include "kafka/kafka.h"

#ifndef WITH_KAFKA

static enum wc_status
refuse(struct wc_error *err)
{
    return wc_fail(err, WC_USAGE,
                   "this walcap was built without the feature kafka; install librdkafka's headers "
                   "and build it with -Dkafka=enabled");
}

enum wc_status
kafka_sink_open(const struct settings *settings, struct status *status, struct sink **out,
                struct wc_error *err)
{
    (void)settings;
    (void)status;
    (void)out;
    return refuse(err);
}

enum wc_status
kafka_sink_has_topics(struct sink *sink, const struct format_choice *choice, const char *schema,
                      bool *has, struct wc_error *err)
{
    (void)sink;
    (void)choice;
    (void)schema;
    *has = false;
    return refuse(err);
}

enum wc_status
kafka_source_open(const struct settings *settings, struct status *status, struct source **out,
                  struct wc_error *err)
{
    (void)settings;
    (void)status;
    (void)out;
    return refuse(err);
}

#endif
