#include "cli.h"

int
cli_make_jwt(const struct settings *settings)
{
    (void)settings;
    return 1;
}
