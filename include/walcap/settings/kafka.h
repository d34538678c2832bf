/* The settings of Kafka. */
#ifndef WALCAP_SETTINGS_KAFKA_H
#define WALCAP_SETTINGS_KAFKA_H

#include "walcap/string_list.h"

struct kafka_settings {
    char unused;
};

#endif
