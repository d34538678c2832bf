#include "sessions.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/signals.h"
#include "destination.h"

enum { FIRST_BACKOFF_MS = 100, LONGEST_BACKOFF_MS = 5000 };

/* The application may be about to move to the target because the source is gone. */
static enum wc_status
abandon(const struct sessions *sessions, struct wc_error *err)
{
    const struct settings *settings = sessions->settings;
    if (!sessions->delivered.database[0] || !settings->destination->abandon)
        return WC_OK;
    return settings->destination->abandon(settings, sessions->status->node,
                                          sessions->delivered.database, err);
}

enum wc_status
sessions_run(struct sessions *sessions, struct wc_error *err)
{
    for (int64_t backoff_ms = FIRST_BACKOFF_MS;;
         backoff_ms = WC_MIN(backoff_ms * 2, LONGEST_BACKOFF_MS)) {
        int64_t started = clock_ms();
        enum wc_status result = sessions->run_one(sessions, err);
        if (result == WC_OK)
            return WC_OK;
        /* One that starts after its cut-over has delivered nothing, and so fails. */
        if (err->cause == WC_CAUSE_CUT_OVER && sessions->status->has_applied) {
            log_info("node %" PRId64 " has been cut over, and ends",
                     (int64_t)sessions->status->node);
            return WC_OK;
        }
        sessions->status->errors++;
        if (signals_stop_requested() && (result == WC_RETRY || !sessions->started)) {
            log_warning("%s", err->message);
            return abandon(sessions, err);
        }
        if (result != WC_RETRY || sessions->settings->no_loop || !sessions->reached)
            return result;

        if (clock_ms() - started > LONGEST_BACKOFF_MS)
            backoff_ms = FIRST_BACKOFF_MS;
        log_warning("%s; trying again in %.1f s", err->message, (double)backoff_ms / 1000);
        if (!signals_sleep(backoff_ms))
            return abandon(sessions, err);
        sessions->status->retries++;
    }
}
