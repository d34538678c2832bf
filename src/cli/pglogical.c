#include "cli.h"
#include "walcap/logical.h"

int
cli_pglogical(const struct settings *settings)
{
    return cli_follow(settings, pglogical_open);
}
