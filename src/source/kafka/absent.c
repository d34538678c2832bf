/* What a build without librdkafka has. */
#include "kafka/absent.h"
#include "engine/source_type.h"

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

const struct source_type kafka_source = {
    .traits = {.stages_changes = true},
    .open = open_source,
};

#endif
