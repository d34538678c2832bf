/* The HTTP server's listener: accepts clients, and counts their time. */
#include <errno.h>
#include <event2/bufferevent_ssl.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <unistd.h>
#include <utlist.h>

#include "http_internal.h"
#include "log.h"

enum {
    MOST_UNADMITTED = 128,
    LONGEST_BODIES_AT_ONCE = 4,
};

static const struct timeval one_second = {.tv_sec = 1};

static size_t
count_unadmitted(const struct http_server *server, const struct in6_addr *peer)
{
    size_t count = 0;
    for (const struct http_connection *each = server->connections; each; each = each->next)
        count += !each->admitted && (!peer || IN6_ARE_ADDR_EQUAL(&each->peer, peer));
    return count;
}

/*
 * Closes the longest idle connection of the address that has the most, so that a flood from one
 * address displaces only itself.
 */
static void
close_one_unadmitted(struct http_server *server)
{
    struct http_connection *chosen = NULL;
    size_t most = 0;
    for (struct http_connection *each = server->connections; each && most <= MOST_UNADMITTED / 2;
         each = each->next) {
        size_t count = each->admitted ? 0 : count_unadmitted(server, &each->peer);
        if (count > most) {
            most = count;
            chosen = each;
        }
    }
    if (chosen)
        http_connection_close(chosen);
}

static struct bufferevent *
open_stream(const struct http_server *server, int fd)
{
    struct bufferevent *stream = NULL;
    SSL *session = server->config.tls ? SSL_new(server->config.tls) : NULL;
    if (session)
        stream = bufferevent_openssl_socket_new(server->loop, fd, session,
                                                BUFFEREVENT_SSL_ACCEPTING, BEV_OPT_CLOSE_ON_FREE);
    else if (!server->config.tls)
        stream = bufferevent_socket_new(server->loop, fd, BEV_OPT_CLOSE_ON_FREE);
    if (!stream)
        abort();
    return stream;
}

/*
 * Accepts one client in each turn of the loop, so that its request is read before a flood of new
 * connections can displace it.
 */
static void
on_client(evutil_socket_t listener, short what, void *context)
{
    (void)what;
    struct http_server *server = context;
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } peer = {0};
    int fd = accept4(listener, &peer.any, &(socklen_t){sizeof peer}, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (!evtimer_pending(server->on_second, NULL))
        evtimer_add(server->on_second, &one_second);
    if (fd < 0) {
        /* The client stays in the queue, so without a pause the loop would spin. */
        if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM) {
            close_one_unadmitted(server);
            event_del(server->on_client);
        }
        return;
    }
    if (count_unadmitted(server, NULL) >= MOST_UNADMITTED)
        close_one_unadmitted(server);

    struct http_connection *connection = wc_alloc(sizeof *connection);
    connection->server = server;
    connection->stream = open_stream(server, fd);
    if (peer.any.sa_family == AF_INET6)
        connection->peer = peer.v6.sin6_addr;
    else
        connection->peer.s6_addr32[3] = peer.v4.sin_addr.s_addr;
    DL_APPEND(server->connections, connection);
    http_connection_start(connection);
}

/*
 * Timeouts are counted in calls of this timer and not by the clock, so that none expires while the
 * loop's thread is busy with other work.
 */
static void
on_second(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct http_server *server = context;
    for (struct http_connection *each = server->connections; each; each = each->next)
        each->seconds_left--;
    /* The list is in the order of renewal, and expiry either closes or renews. */
    while (server->connections && server->connections->seconds_left < 0)
        http_connection_expire(server->connections);
    event_add(server->on_client, NULL);
    if (server->connections)
        evtimer_add(server->on_second, &one_second);
}

/* Returns why it could not, or NULL. */
static const char *
listen_at(struct http_server *server, const char *host, const char *port)
{
    struct addrinfo *found;
    if (getaddrinfo(host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found) != 0)
        return "unknown host";
    int fd = server->socket =
        socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    /* Connections inherit TCP_NODELAY. Under TLS a reply can be two writes, 40 ms apart without. */
    bool listens = fd >= 0 &&
                   setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
                   setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0 &&
                   bind(fd, found->ai_addr, found->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0;
    const char *cause = listens ? NULL : strerror(errno);
    freeaddrinfo(found);
    return cause;
}

static enum wc_status
start(struct http_server *server, struct wc_error *err)
{
    const struct http_config *config = &server->config;
    const char *address = config->address;
    const char *colon = strrchr(address, ':');
    const char *digits = colon ? colon + 1 : "";
    long port = digits[strspn(digits, "0123456789")] ? 0 : strtol(digits, NULL, 10);
    if (port < 1 || port > UINT16_MAX || strpbrk(address, "/@="))
        return wc_fail(err, WC_USAGE,
                       "--%s must be HOST:PORT, such as 127.0.0.1:8080, [::1]:8080 or :8080",
                       config->flag);

    int bracket = address[0] == '[' && colon[-1] == ']';
    char *host = wc_format("%.*s", (int)(colon - address) - 2 * bracket, address + bracket);
    const char *cause = listen_at(server, *host ? host : "0.0.0.0", digits);
    free(host);
    if (cause)
        return wc_fail(err, WC_FAILED, "cannot serve %s at %s: %s; choose another --%s",
                       config->what, address, cause, config->flag);

    server->on_client =
        event_new(server->loop, server->socket, EV_READ | EV_PERSIST, on_client, server);
    server->on_second = evtimer_new(server->loop, on_second, server);
    if (!server->on_client || !server->on_second || event_add(server->on_client, NULL) != 0)
        return wc_fail(err, WC_FAILED, "cannot serve %s: %s", config->what, strerror(errno));
    return WC_OK;
}

static void
log_libevent(int severity, const char *message)
{
    (void)severity;
    log_debug("libevent: %s", message);
}

enum wc_status
http_server_open(struct event_base *loop, const struct http_config *config,
                 struct http_server **out, struct wc_error *err)
{
    event_set_log_callback(log_libevent);
    struct http_server *server = wc_alloc(sizeof *server);
    *server = (struct http_server){.config = *config,
                                   .loop = loop,
                                   .socket = -1,
                                   .room = LONGEST_BODIES_AT_ONCE * config->longest_body};
    if (start(server, err) != WC_OK) {
        http_server_close(server);
        return err->status;
    }
    *out = server;
    return WC_OK;
}

void
http_server_close(struct http_server *server)
{
    if (!server)
        return;
    /* Otherwise closing one connection would resume another, whose callback would never run. */
    for (struct http_connection *each = server->connections; each; each = each->next)
        each->state = LINGERING;
    while (server->connections)
        http_connection_close(server->connections);
    if (server->on_client)
        event_free(server->on_client);
    if (server->on_second)
        event_free(server->on_second);
    if (server->socket >= 0)
        close(server->socket);
    free(server);
}
