#include "cli.h"
#include "engine/changefeed/changefeed.h"

int
cli_start(const struct settings *settings)
{
    return cli_follow(settings, webhook_open);
}
