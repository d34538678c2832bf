#include "cli.h"
#include "walcap/commands.h"
#include "walcap/signals.h"

int
cli_reset(const struct settings *settings)
{
    struct wc_error err = {0};
    signals_install(settings->grace_period_ms);
    return cli_finish(node_reset(settings, &err), &err);
}
