/* What the HTTP server's listener and its connections share. */
#ifndef WALCAP_BASE_HTTP_INTERNAL_H
#define WALCAP_BASE_HTTP_INTERNAL_H

#include <event2/bufferevent.h>
#include <http_parser.h>
#include <netinet/in.h>

#include "http.h"

enum http_state {
    READING_HEADERS,
    READING_BODY,
    AWAITING_ROOM, /* for its body, among the others that are being received */
    REPLYING,      /* nothing is read until the client has taken the reply */
    LINGERING,     /* input is dropped: to close with some unread would reset the last reply */
};

struct http_connection {
    struct http_request request; /* first, so that a handler's request leads here */
    struct http_server *server;
    struct http_connection *prev, *next;
    struct bufferevent *stream;
    struct in6_addr peer;
    bool admitted;
    enum http_state state;
    int64_t seconds_left;

    http_parser parser;
    struct wc_buf target;
    struct wc_buf headers; /* names and values by turns, each ended by a NUL */
    bool in_value;
    bool body_unread;
    bool closes; /* after the reply */
    struct wc_buf body;
    size_t room_wanted;
    size_t room_held;
};

struct http_server {
    struct http_config config;
    struct event_base *loop;
    int socket;
    struct event *on_client;
    struct event *on_second;
    struct http_connection *connections; /* first the one that made progress longest ago */
    size_t room;                         /* bytes that further bodies may take */
};

/* http_connection.c */

/* Starts to read from connection->stream. */
void http_connection_start(struct http_connection *connection);

/* Its time is up. May close it. */
void http_connection_expire(struct http_connection *connection);

/* http_limits.c */

void http_connection_close(struct http_connection *connection);

/* Sets its state, and reads from it or not, as that state needs. */
void http_connection_enter(struct http_connection *connection, enum http_state state);

/* It has made progress, and gets the whole timeout again. */
void http_server_renew(struct http_connection *connection);

/* Counts it among the admitted, which may close another of those. */
void http_server_admit(struct http_connection *connection);

/* Gives it room_wanted, if there is that much and nobody has waited longer. */
bool http_server_take_room(struct http_connection *connection);

/* Frees its body, and passes that room on. */
void http_server_drop_body(struct http_connection *connection);

#endif
