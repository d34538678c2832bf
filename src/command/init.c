#include "base/signals.h"
#include "cli.h"
#include "source/wal/commands.h"

int
cli_init(const struct settings *settings)
{
    struct wc_error err = {0};
    signals_install(settings->grace_period_ms);
    return cli_finish(node_init(settings, &err), &err);
}
