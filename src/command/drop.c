#include "cli.h"
#include "source/wal/commands.h"

int
cli_drop(const struct settings *settings)
{
    struct wc_error err = {0};
    return cli_finish(node_drop(settings, &err), &err);
}
