/* What opening the Kafka source or destination gives in a build without librdkafka. */
#ifndef WALCAP_KAFKA_ABSENT_H
#define WALCAP_KAFKA_ABSENT_H

#include "walfmt/buf.h"

static inline enum wc_status
kafka_fail_absent(struct wc_error *err)
{
    return wc_fail(err, WC_USAGE,
                   "this walcap was built without the feature kafka; install librdkafka's headers "
                   "and build it with -Dkafka=enabled");
}

#endif
