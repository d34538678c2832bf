#include "cli.h"

int
cli_objstore(const struct settings *settings)
{
    (void)settings;
    return 1;
}
