/* What a build without librdkafka has. */
#include "kafka/absent.h"
#include "source.h"

#ifndef WITH_KAFKA

static enum wc_status
open_source(const struct settings *settings, struct status *status, struct source **out,
            struct wc_error *err)
{
    (void)settings;
    (void)status;
    (void)out;
    return kafka_fail_absent(err);
}

const struct source_type kafka_source = {.open = open_source};

#endif
