/* Kafka as a sink and as a source. Without the build's feature kafka, opening either fails. */
#ifndef WALCAP_KAFKA_KAFKA_H
#define WALCAP_KAFKA_KAFKA_H

#include <strings.h>

#include "walcap/source.h"

#define KAFKA_SCHEME "kafka://"

/* As in any URI, the scheme's case does not matter. */
static inline bool
kafka_is_uri(const char *uri)
{
    return strncasecmp(uri, KAFKA_SCHEME, strlen(KAFKA_SCHEME)) == 0;
}

/*
 * It takes what message_put framed. Opening it reaches a broker and changes nothing, so preflight
 * may. Later it waits out an outage by itself.
 */
WC_MUST_CHECK enum wc_status kafka_sink_open(const struct settings *settings, struct status *status,
                                             struct sink **out, struct wc_error *err);

/* Whether the brokers have a topic for any table of that schema, or with NULL of any. */
WC_MUST_CHECK enum wc_status kafka_sink_has_topics(struct sink *sink,
                                                   const struct format_choice *choice,
                                                   const char *schema, bool *has,
                                                   struct wc_error *err);

/* What a node binds: the brokers and the topics' prefix, and no secret. The caller frees it. */
char *kafka_sink_name(const struct settings *settings);

/* The source of walcap kafka. */
enum wc_status kafka_source_open(const struct settings *settings, struct status *status,
                                 struct source **out, struct wc_error *err);

#endif
