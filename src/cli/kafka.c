#include "cli.h"

int
cli_kafka(const struct settings *settings)
{
    (void)settings;
    return 1;
}
