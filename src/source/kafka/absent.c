/* What a build without librdkafka has. */
#include "kafka/absent.h"
#include "kafka/kafka.h"

#ifndef WITH_KAFKA

enum wc_status
kafka_source_open(const struct settings *settings, struct status *status, struct source **out,
                  struct wc_error *err)
{
    (void)settings;
    (void)status;
    (void)out;
    return kafka_fail_absent(err);
}

#endif
