#include "cli.h"
#include "source/pglogical/logical.h"

int
cli_pglogical(const struct settings *settings)
{
    return cli_follow(settings, &pglogical_source);
}
