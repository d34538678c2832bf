#include "cli.h"

int
cli_verify(const struct settings *settings)
{
    (void)settings;
    return 1;
}
