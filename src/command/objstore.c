#include "cli.h"
#include "source/changefeed/source.h"

int
cli_objstore(const struct settings *settings)
{
    return cli_follow(settings, &objstore_source);
}
