#include "cli.h"
#include "source/changefeed/source.h"

int
cli_start(const struct settings *settings)
{
    return cli_follow(settings, &webhook_source);
}
