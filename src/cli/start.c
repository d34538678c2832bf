#include "cli.h"
#include "walcap/changefeed.h"

int
cli_start(const struct settings *settings)
{
    return cli_follow(settings, webhook_open);
}
