#include "cli.h"
#include "source/wal/commands.h"

int
cli_decode(const struct settings *settings)
{
    return cli_serve(settings, capture_decode);
}
