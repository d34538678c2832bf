/* A run's status for Prometheus, served over HTTP by a thread of its own. */
#ifndef WALCAP_ENGINE_METRICS_H
#define WALCAP_ENGINE_METRICS_H

#include "base/status.h"
#include "config/settings.h"
#include "walfmt/buf.h"

struct metrics;

/* Borrows settings and status until metrics_stop. *out is NULL without --metrics-addr. */
WC_MUST_CHECK enum wc_status metrics_start(const struct settings *settings,
                                           const struct status *status, struct metrics **out,
                                           struct wc_error *err);
void metrics_stop(struct metrics *metrics);

/* Whether metrics_start could listen there. */
WC_MUST_CHECK enum wc_status metrics_check_address(const char *address, struct wc_error *err);

/* Replies if the path is that of the metrics or the health check, which any server may offer. */
struct http_request;
bool metrics_answer(struct http_request *request, const struct settings *settings,
                    const struct status *status);

/* Appends the body of /metrics. */
void metrics_put(struct wc_buf *out, const struct settings *settings, const struct status *status);

/* Why /healthz fails, or NULL. */
const char *metrics_health_problem(const struct settings *settings, const struct status *status);

/* WAL that the source has flushed and the pipeline has not read; 0 while either is unknown. */
uint64_t metrics_lag_bytes(const struct status *status);

#endif
