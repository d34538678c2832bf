#include "cli.h"
#include "source/mysql/source.h"

int
cli_mylogical(const struct settings *settings)
{
    return cli_follow(settings, &mysql_source);
}
