#include "format/message.h"
#include "kafka/kafka.h"

char *
kafka_sink_name(const struct settings *settings)
{
    struct wc_buf name = {0};
    const char *prefix = settings->kafka.topic_prefix;
    wc_buf_printf(&name, "%s/%s", settings->target, prefix ? prefix : DEFAULT_TOPIC_PREFIX);
    return wc_buf_text(&name);
}
