#include "cli.h"

int
cli_dlq_retry(const struct settings *settings)
{
    (void)settings;
    return 1;
}
