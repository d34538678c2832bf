#include "cli.h"

int
cli_pglogical(const struct settings *settings)
{
    (void)settings;
    return 1;
}
