/* The settings of Kafka. */
#ifndef WALCAP_SETTINGS_KAFKA_H
#define WALCAP_SETTINGS_KAFKA_H

#include "walcap/string_list.h"

struct kafka_settings {
    struct string_list properties; /* NAME=VALUE */

    char *topic_prefix;       /* NULL for DEFAULT_TOPIC_PREFIX */
    int64_t topic_partitions; /* 0 for the brokers' default */
};

#endif
