/* The source of walcap kafka. Without the build feature kafka, opening it fails. */
#ifndef WALCAP_SOURCE_KAFKA_SOURCE_H
#define WALCAP_SOURCE_KAFKA_SOURCE_H

#include "engine/source_type.h"

extern const struct source_type kafka_source;

#endif
