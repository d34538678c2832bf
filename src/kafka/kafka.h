/* Kafka as a sink and as a source. Without the build's feature kafka, opening either fails. */
#ifndef WALCAP_KAFKA_KAFKA_H
#define WALCAP_KAFKA_KAFKA_H

#include "walcap/source.h"

/* The source of walcap kafka. */
enum wc_status kafka_source_open(const struct settings *settings, struct status *status,
                                 struct source **out, struct wc_error *err);

#endif
