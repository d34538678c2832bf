#include "cli.h"
#include "walcap/commands.h"
#include "walcap/metrics.h"
#include "walcap/progress.h"
#include "walcap/signals.h"

int
cli_run(const struct settings *settings)
{
    struct wc_error err = {0};
    struct status status = {0};
    struct metrics *metrics = NULL;
    struct progress *progress = NULL;

    signals_install(settings->grace_period_ms);
    enum wc_status result = metrics_start(settings, &status, &metrics, &err);
    if (result == WC_OK)
        result = progress_start(settings, &status, &progress, &err);
    if (result == WC_OK)
        result = capture_run(settings, &status, &err);

    progress_stop(progress);
    metrics_stop(metrics);
    status_release(&status);
    return cli_finish(result, &err);
}
