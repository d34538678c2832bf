#include "cli.h"

int
cli_start(const struct settings *settings)
{
    (void)settings;
    return 1;
}
