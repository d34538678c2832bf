/* The settings of Kafka. */
#ifndef WALCAP_CONFIG_DECLARED_KAFKA_H
#define WALCAP_CONFIG_DECLARED_KAFKA_H

#include "base/string_list.h"

struct kafka_settings {
    struct string_list properties; /* NAME=VALUE */

    char *topic_prefix;       /* NULL for DEFAULT_TOPIC_PREFIX */
    int64_t topic_partitions; /* 0 for the brokers' default */

    struct string_list brokers;
    struct string_list topics;
    char *group;
    char *strategy;
    struct string_list skip_offsets; /* TOPIC/PARTITION/OFFSET */
    bool accept_gaps;
    char *sasl_mechanism;
    char *sasl_user;
    char *sasl_password;
};

#endif
