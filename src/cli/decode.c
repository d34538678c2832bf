#include "cli.h"
#include "walcap/commands.h"
#include "walcap/progress.h"
#include "walcap/signals.h"

int
cli_decode(const struct settings *settings)
{
    struct wc_error err = {0};
    struct status status = {0};
    struct progress *progress = NULL;

    signals_install(settings->grace_period_ms);
    enum wc_status result = progress_start(settings, &status, &progress, &err);
    if (result == WC_OK)
        result = capture_decode(settings, &status, &err);

    progress_stop(progress);
    status_release(&status);
    return cli_finish(result, &err);
}
