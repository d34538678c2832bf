#include "cli.h"

int
cli_dlq_list(const struct settings *settings)
{
    (void)settings;
    return 1;
}
