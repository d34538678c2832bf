/* The limits that the HTTP server's connections share: time, their number, and room for bodies. */
#include <stdlib.h>
#include <utlist.h>

#include "http_internal.h"

enum { MOST_ADMITTED = 256 };

void
http_connection_close(struct http_connection *connection)
{
    DL_DELETE(connection->server->connections, connection);
    http_server_drop_body(connection);
    bufferevent_free(connection->stream);
    wc_buf_free(&connection->target);
    wc_buf_free(&connection->headers);
    free(connection);
}

void
http_server_renew(struct http_connection *connection)
{
    struct http_server *server = connection->server;
    connection->seconds_left = (server->config.timeout_ms + 999) / 1000;
    DL_DELETE(server->connections, connection);
    DL_APPEND(server->connections, connection);
}

void
http_connection_enter(struct http_connection *connection, enum http_state state)
{
    connection->state = state;
    http_server_renew(connection);
    if (state == AWAITING_ROOM || state == REPLYING)
        bufferevent_disable(connection->stream, EV_READ);
    else
        bufferevent_enable(connection->stream, EV_READ);
}

void
http_server_admit(struct http_connection *connection)
{
    if (connection->admitted)
        return;
    size_t count = 0;
    struct http_connection *stalest = NULL;
    for (struct http_connection *other = connection->server->connections; other;
         other = other->next)
        if (other->admitted && count++ == 0)
            stalest = other;
    if (count >= MOST_ADMITTED)
        http_connection_close(stalest);
    connection->admitted = true;
}

static struct http_connection *
first_awaiting_room(const struct http_server *server)
{
    struct http_connection *connection = server->connections;
    while (connection && connection->state != AWAITING_ROOM)
        connection = connection->next;
    return connection;
}

bool
http_server_take_room(struct http_connection *connection)
{
    struct http_server *server = connection->server;
    const struct http_connection *first = first_awaiting_room(server);
    if ((first && first != connection) || connection->room_wanted > server->room)
        return false;
    connection->room_held = connection->room_wanted;
    server->room -= connection->room_held;
    return true;
}

/* Goes on with a connection that was given the room that it awaited. */
static void
resume(struct http_connection *connection)
{
    http_connection_enter(connection, READING_BODY);
    /* The rest of its body may have been read already. The caller is amid another request. */
    bufferevent_trigger(connection->stream, EV_READ,
                        BEV_TRIG_IGNORE_WATERMARKS | BEV_TRIG_DEFER_CALLBACKS);
}

void
http_server_drop_body(struct http_connection *connection)
{
    struct http_server *server = connection->server;
    wc_buf_free(&connection->body);
    server->room += connection->room_held;
    connection->room_held = 0;
    for (struct http_connection *next;
         (next = first_awaiting_room(server)) && http_server_take_room(next);)
        resume(next);
}
