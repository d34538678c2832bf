#include "cli.h"
#include "walcap/commands.h"

int
cli_drop(const struct settings *settings)
{
    struct wc_error err = {0};
    return cli_finish(node_drop(settings, &err), &err);
}
