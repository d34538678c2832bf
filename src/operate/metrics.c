/* The HTTP side of metrics. */
#include "walcap/metrics.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "walcap/log.h"
#include "walcap/signals.h"

enum { REQUEST_MAX_BYTES = 16384, CLIENT_TIMEOUT_S = 30 };

struct metrics {
    struct metrics_routes routes;
    struct event_base *loop;
    struct evhttp *http;
    struct event *on_stop;
    int stop_event;
    pthread_t thread;
};

static void
reply(struct evhttp_request *request, int code, struct wc_bytes body)
{
    evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type",
                      "text/plain; version=0.0.4; charset=utf-8");
    if (evhttp_request_get_command(request) != EVHTTP_REQ_HEAD)
        evbuffer_add(evhttp_request_get_output_buffer(request), body.ptr, body.len);
    evhttp_send_reply(request, code, NULL, NULL);
}

static void
serve_metrics(struct evhttp_request *request, void *context)
{
    const struct metrics_routes *routes = context;
    struct wc_buf body = {0};
    metrics_put(&body, routes->settings, routes->status);
    reply(request, HTTP_OK, wc_buf_bytes(&body));
    wc_buf_free(&body);
}

static void
serve_health(struct evhttp_request *request, void *context)
{
    const struct metrics_routes *routes = context;
    const char *ailment = metrics_ailment(routes->settings, routes->status);
    char *body = wc_format("%s\n", ailment ? ailment : "OK");
    reply(request, ailment ? HTTP_SERVUNAVAIL : HTTP_OK, wc_bytes_of(body));
    free(body);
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

static void
log_libevent(int severity, const char *message)
{
    (void)severity;
    log_debug("libevent: %s", message);
}

void
metrics_add_routes(struct evhttp *http, struct metrics_routes *routes)
{
    evhttp_set_cb(http, "/metrics", serve_metrics, routes);
    evhttp_set_cb(http, "/_/varz", serve_metrics, routes);
    evhttp_set_cb(http, "/healthz", serve_health, routes);
    evhttp_set_cb(http, "/_/healthz", serve_health, routes);
}

enum wc_status
metrics_listen(struct evhttp *http, const char *what, const char *flag, const char *address,
               struct wc_error *err)
{
    event_set_log_callback(log_libevent);
    const char *colon = strrchr(address, ':');
    const char *digits = colon ? colon + 1 : "";
    long port = digits[strspn(digits, "0123456789")] ? 0 : strtol(digits, NULL, 10);
    if (port < 1 || port > UINT16_MAX || strpbrk(address, "/@="))
        return wc_fail(err, WC_USAGE,
                       "--%s must be HOST:PORT, such as 127.0.0.1:8080, [::1]:8080 or :8080", flag);

    int bracket = address[0] == '[' && colon[-1] == ']';
    char *host = wc_format("%.*s", (int)(colon - address) - 2 * bracket, address + bracket);
    /* An unknown host sets no errno of its own. */
    errno = 0;
    struct evhttp_bound_socket *bound =
        evhttp_bind_socket_with_handle(http, *host ? host : "0.0.0.0", (uint16_t)port);
    bool of_socket = errno == EADDRINUSE || errno == EADDRNOTAVAIL || errno == EACCES;
    const char *cause = of_socket ? strerror(errno) : "unknown host";
    free(host);
    if (!bound)
        return wc_fail(err, WC_FAILED, "cannot serve %s at %s: %s; choose another --%s", what,
                       address, cause, flag);
    /* Connections inherit it. Under TLS a reply is two writes, and the second would wait 40 ms. */
    setsockopt(evhttp_bound_socket_get_fd(bound), IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return WC_OK;
}

static enum wc_status
prepare(struct metrics *metrics, const char *address, struct wc_error *err)
{
    metrics->loop = event_base_new();
    if (metrics->loop) {
        metrics->http = evhttp_new(metrics->loop);
        metrics->on_stop =
            event_new(metrics->loop, metrics->stop_event, EV_READ, end_loop, metrics->loop);
    }
    if (!metrics->http || !metrics->on_stop || event_add(metrics->on_stop, NULL) != 0)
        return wc_fail(err, WC_FAILED, "cannot set up the metrics server: %s", strerror(errno));

    struct evhttp *http = metrics->http;
    evhttp_set_allowed_methods(http, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
    evhttp_set_max_headers_size(http, REQUEST_MAX_BYTES);
    evhttp_set_max_body_size(http, REQUEST_MAX_BYTES);
    evhttp_set_timeout(http, CLIENT_TIMEOUT_S);
    metrics_add_routes(http, &metrics->routes);
    return metrics_listen(http, "metrics", "metrics-addr", address, err);
}

static void
metrics_free(struct metrics *metrics)
{
    if (metrics->http)
        evhttp_free(metrics->http);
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
    *metrics = (struct metrics){{settings, status}, .stop_event = signals_event_new()};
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
