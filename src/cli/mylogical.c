#include "cli.h"
#include "walcap/mysql_source.h"

int
cli_mylogical(const struct settings *settings)
{
    return cli_follow(settings, mysql_source_open);
}
