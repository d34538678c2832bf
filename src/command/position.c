#include "base/signals.h"
#include "cli.h"
#include "operate.h"

int
cli_position(const struct settings *settings)
{
    struct wc_error err = {0};
    if (settings->watch)
        signals_install(settings->grace_period_ms);
    return cli_finish(operate_position(settings, &err), &err);
}
