/* The HTTP side of metrics. */
#include "metrics.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/http.h"
#include "base/log.h"
#include "base/signals.h"

enum { CLIENT_TIMEOUT_MS = 30000 };

struct metrics {
    const struct settings *settings;
    const struct status *status;
    struct event_base *loop;
    struct http_server *http;
    struct event *on_stop;
    int stop_event;
    pthread_t thread;
};

bool
metrics_answer(struct http_request *request, const struct settings *settings,
               const struct status *status)
{
    const char *path = request->path;
    bool is_health = strcmp(path, "/healthz") == 0 || strcmp(path, "/_/healthz") == 0;
    if (!is_health && strcmp(path, "/metrics") != 0 && strcmp(path, "/_/varz") != 0)
        return false;
    if (strcmp(request->method, "GET") != 0 && strcmp(request->method, "HEAD") != 0) {
        http_reply_text(request, HTTP_BADMETHOD, "use GET or HEAD");
    } else if (is_health) {
        const char *problem = metrics_health_problem(settings, status);
        http_reply_text(request, problem ? HTTP_SERVUNAVAIL : HTTP_OK, problem ? problem : "OK");
    } else {
        struct wc_buf body = {0};
        metrics_put(&body, settings, status);
        http_reply(request, HTTP_OK, "text/plain; version=0.0.4; charset=utf-8",
                   wc_buf_bytes(&body));
        wc_buf_free(&body);
    }
    return true;
}

static void
answer(void *context, struct http_request *request)
{
    const struct metrics *metrics = context;
    if (!metrics_answer(request, metrics->settings, metrics->status))
        http_reply_text(request, HTTP_NOTFOUND, "the paths are /metrics and /healthz");
}

static void
end_loop(evutil_socket_t event, short what, void *loop)
{
    (void)event;
    (void)what;
    event_base_loopbreak(loop);
}

static void *
serve(void *loop)
{
    event_base_dispatch(loop);
    return NULL;
}

static enum wc_status
prepare(struct metrics *metrics, const char *address, struct wc_error *err)
{
    metrics->loop = event_base_new();
    if (metrics->loop)
        metrics->on_stop =
            event_new(metrics->loop, metrics->stop_event, EV_READ, end_loop, metrics->loop);
    if (!metrics->on_stop || event_add(metrics->on_stop, NULL) != 0)
        return wc_fail(err, WC_FAILED, "cannot set up the metrics server: %s", strerror(errno));

    struct http_config config = {.address = address,
                                 .what = "metrics",
                                 .flag = "metrics-addr",
                                 .timeout_ms = CLIENT_TIMEOUT_MS,
                                 .screen = answer,
                                 .context = metrics};
    return http_server_open(metrics->loop, &config, &metrics->http, err);
}

static void
metrics_free(struct metrics *metrics)
{
    http_server_close(metrics->http);
    if (metrics->on_stop)
        event_free(metrics->on_stop);
    if (metrics->loop)
        event_base_free(metrics->loop);
    close(metrics->stop_event);
    free(metrics);
}

enum wc_status
metrics_check_address(const char *address, struct wc_error *err)
{
    struct metrics *metrics = wc_alloc(sizeof *metrics);
    metrics->stop_event = signals_event_new();
    enum wc_status status = prepare(metrics, address, err);
    metrics_free(metrics);
    return status;
}

enum wc_status
metrics_start(const struct settings *settings, const struct status *status, struct metrics **out,
              struct wc_error *err)
{
    *out = NULL;
    if (!settings->metrics_addr)
        return WC_OK;

    struct metrics *metrics = wc_alloc(sizeof *metrics);
    *metrics = (struct metrics){settings, status, .stop_event = signals_event_new()};
    if (prepare(metrics, settings->metrics_addr, err) != WC_OK ||
        signals_start_thread(&metrics->thread, serve, metrics->loop, err) != WC_OK) {
        metrics_free(metrics);
        return err->status;
    }
    log_info("serving /metrics and /healthz at %s", settings->metrics_addr);
    *out = metrics;
    return WC_OK;
}

void
metrics_stop(struct metrics *metrics)
{
    if (!metrics)
        return;
    eventfd_write(metrics->stop_event, 1);
    pthread_join(metrics->thread, NULL);
    metrics_free(metrics);
}
