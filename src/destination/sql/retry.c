#include "retry.h"

#include <inttypes.h>
#include <poll.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/signals.h"

enum { LOOK_EVERY_MS = 50 };

enum wc_status
retry_wait(const struct connection *connection, const _Atomic bool *abandoned, int64_t *retries,
           struct wc_error *err)
{
    const struct apply_settings *settings = &connection->config->settings->apply;
    struct status *status = connection->config->status;
    bool lost = !connection->db;
    /* Even a stop gets one retry, since a connection may have been lost long ago, while idle. */
    bool stopping = signals_stop_requested() && *retries > 0;
    if (*abandoned || (lost && (connection->config->settings->no_loop || stopping)))
        return WC_RETRY;
    if (*retries == settings->max_retries) {
        err->status = lost ? WC_RETRY : WC_FAILED;
        wc_context(err, "gave up after %" PRId64 " retries", *retries);
        return lost ? WC_RETRY : wc_remedy(err, "start again, or raise --max-retries");
    }
    int64_t ms = settings->retry_initial_backoff_ms;
    for (int64_t i = 0; i < WC_MIN(*retries, 64) && ms < settings->retry_max_backoff_ms; i++)
        ms *= settings->retry_multiplier;
    ms = WC_MIN(ms, settings->retry_max_backoff_ms);
    log_warning("%s; retry %" PRId64 " of %" PRId64 " in %" PRId64 " ms", err->message, ++*retries,
                settings->max_retries, ms);
    status->errors++;
    status->target_retries++;

    for (int64_t due_ms = clock_ms() + ms; ms > 0 && !*abandoned && !signals_stop_requested();
         ms = due_ms - clock_ms())
        poll(NULL, 0, (int)WC_MIN(ms, LOOK_EVERY_MS));
    return WC_OK;
}

enum wc_status
retry_delivery(struct delivery *delivery, enum wc_status status, struct wc_error *err)
{
    struct connection *connection = delivery->connection;
    int64_t retries = 0;
    if (status == WC_RUN_ALONE)
        status = delivery_attempt(delivery, err);
    while (status != WC_OK) {
        struct wc_error cause = *err;
        bool arrived = false;
        connection_abort(connection);
        connection_forget(connection);
        do {
            if (status == WC_RETRY)
                WC_TRY(retry_wait(connection, delivery->abandoned, &retries, err));
            status = delivery_recall(delivery, &arrived, err);
            if (status != WC_OK)
                connection_abort(connection);
        } while (status == WC_RETRY);
        /* Only the source can give again what the target has lost. */
        if (status == WC_MISSING)
            status = err->status = WC_RETRY;
        if (status != WC_OK || arrived)
            return status;
        bool was_stale = false;
        if (cause.status != WC_RETRY && delivery->refusal.transaction)
            WC_TRY(connection_find_obstacles(connection, delivery->refusal, true, &was_stale, err));
        if (was_stale)
            connection_forget(connection);
        if (cause.status != WC_RETRY && !was_stale && !delivery_change_course(delivery, &cause)) {
            *err = cause;
            return err->status = WC_FAILED;
        }
        status = delivery_attempt(delivery, err);
    }
    return WC_OK;
}
