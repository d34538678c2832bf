#include "cli.h"

int
cli_fetch(const struct settings *settings)
{
    (void)settings;
    return 1;
}
