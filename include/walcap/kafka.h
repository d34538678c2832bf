/* The sink for Kafka. */
#ifndef WALCAP_KAFKA_H
#define WALCAP_KAFKA_H

#include "walcap/settings.h"
#include "walcap/sink.h"
#include "walcap/status.h"

/* It takes what message_put framed. */
WC_MUST_CHECK enum wc_status kafka_sink_open(const struct settings *settings, struct status *status,
                                             struct sink **out, struct wc_error *err);

/* What a node binds: --target without any secret. The caller frees it. */
char *kafka_sink_name(const struct settings *settings);

#endif
