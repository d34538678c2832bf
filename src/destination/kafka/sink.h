/* The sink for Kafka. It takes what message_put framed, and delivers it at least once. */
#ifndef WALCAP_DESTINATION_KAFKA_SINK_H
#define WALCAP_DESTINATION_KAFKA_SINK_H

#include "engine/destination.h"

#define KAFKA_SCHEME "kafka://"

/* Reaches a broker and changes nothing, so preflight may call it. The sink waits out an outage. */
WC_MUST_CHECK enum wc_status kafka_sink_open(const struct destination_config *config,
                                             struct sink **out, struct wc_error *err);

/* Whether the brokers have a topic for any table of that schema, or with NULL of any. */
WC_MUST_CHECK enum wc_status kafka_sink_has_topics(struct sink *sink,
                                                   const struct format_choice *choice,
                                                   const char *schema, bool *has,
                                                   struct wc_error *err);

#endif
