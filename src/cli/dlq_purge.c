#include "cli.h"

int
cli_dlq_purge(const struct settings *settings)
{
    (void)settings;
    return 1;
}
