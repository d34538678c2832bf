#include "cli.h"
#include "source/kafka/source.h"

int
cli_kafka(const struct settings *settings)
{
    return cli_follow(settings, &kafka_source);
}
