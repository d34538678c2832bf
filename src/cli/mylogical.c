#include "cli.h"

int
cli_mylogical(const struct settings *settings)
{
    (void)settings;
    return 1;
}
