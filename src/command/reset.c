#include "base/signals.h"
#include "cli.h"
#include "source/wal/commands.h"

int
cli_reset(const struct settings *settings)
{
    struct wc_error err = {0};
    signals_install(settings->grace_period_ms);
    return cli_finish(node_reset(settings, &err), &err);
}
