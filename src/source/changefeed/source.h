/* The carriers of CockroachDB changefeeds: files for walcap objstore, HTTP for walcap start. */
#ifndef WALCAP_SOURCE_CHANGEFEED_SOURCE_H
#define WALCAP_SOURCE_CHANGEFEED_SOURCE_H

#include "engine/source_type.h"

extern const struct source_type objstore_source;
extern const struct source_type webhook_source;

#endif
