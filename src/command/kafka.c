#include "kafka/kafka.h"
#include "cli.h"

int
cli_kafka(const struct settings *settings)
{
    return cli_follow(settings, kafka_source_open);
}
