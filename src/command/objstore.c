#include "cli.h"
#include "engine/changefeed/changefeed.h"

int
cli_objstore(const struct settings *settings)
{
    return cli_follow(settings, objstore_open);
}
