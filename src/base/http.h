/*
 * An HTTP/1.1 server on the caller's event loop, with bounds on what clients can cost it. A client
 * is unadmitted until the handler accepts one of its requests. The body of an unadmitted client is
 * never kept, and such a client can only displace another unadmitted one.
 */
#ifndef WALCAP_BASE_HTTP_H
#define WALCAP_BASE_HTTP_H

#include <event2/event.h>
#include <event2/http.h> /* for the names of reply codes */
#include <openssl/ssl.h>

#include "walfmt/buf.h"

/* Lent to a handler for the time of one call. */
struct http_request {
    const char *method;
    const char *path;  /* not decoded */
    const char *query; /* the same; empty if there is none */
    struct wc_bytes body;
    size_t longest_body; /* the server's, which screen may as much as double */
};

/* NULL if the request lacks it. */
const char *http_header(const struct http_request *request, const char *name);

/* Queues the one reply to request. */
void http_reply(struct http_request *request, int code, const char *content_type,
                struct wc_bytes body);

/* The same with a line of plain text, in which what is not printable is escaped. */
void http_reply_text(struct http_request *request, int code, const char *text);

typedef void (*http_handler_fn)(void *context, struct http_request *request);

struct http_config {
    const char *address; /* HOST:PORT */
    const char *what;    /* it serves, and */
    const char *flag;    /* the flag that gave the address: both are for errors */
    SSL_CTX *tls;        /* borrowed; NULL for plain HTTP */
    int64_t timeout_ms;  /* for a request's headers, a step of its body, or taking a reply */
    size_t longest_body;

    /* Sees a request before its body is read. It admits the request by not replying. */
    http_handler_fn screen;
    /* Replies to an admitted request, which has its body. May be NULL if screen admits none. */
    http_handler_fn serve;
    void *context;
};

struct http_server;

/* Listens at once. Borrows loop, which must outlive the server. */
WC_MUST_CHECK enum wc_status http_server_open(struct event_base *loop,
                                              const struct http_config *config,
                                              struct http_server **out, struct wc_error *err);

/* Safe on NULL. Replies that have not gone out are dropped. */
void http_server_close(struct http_server *server);

#endif
