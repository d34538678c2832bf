/* One client of the HTTP server: its requests, one at a time, and their replies. */
#include <event2/buffer.h>
#include <openssl/err.h>
#include <strings.h>
#include <time.h>

#include "http_internal.h"
#include "printable.h"

enum {
    LONGEST_HEADERS = 16 * 1024,
    /* This much of a body needs no room, and each further step must come within the timeout. */
    BODY_STEP = 64 * 1024,
};

/* What a callback of the parser returns. */
enum { GO_ON = 0, GIVE_UP = -1 };

const char *
http_header(const struct http_request *request, const char *name)
{
    const struct wc_buf *headers = &((const struct http_connection *)request)->headers;
    for (size_t at = 0; at < headers->len;) {
        const char *each = (const char *)headers->ptr + at;
        const char *value = each + strlen(each) + 1;
        if (strcasecmp(each, name) == 0)
            return value;
        at += strlen(each) + strlen(value) + 2;
    }
    return NULL;
}

void
http_reply(struct http_request *request, int code, const char *content_type, struct wc_bytes body)
{
    struct http_connection *connection = (struct http_connection *)request;
    const http_parser *parser = &connection->parser;
    connection->closes |= connection->body_unread || !http_should_keep_alive(parser);
    char date[40];
    strftime(date, sizeof date, "%a, %d %b %Y %T GMT",
             gmtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
    struct evbuffer *output = bufferevent_get_output(connection->stream);
    evbuffer_add_printf(output,
                        "HTTP/1.1 %d %s\r\nDate: %s\r\nContent-Type: %s\r\nContent-Length: %zu\r\n"
                        "Connection: %s\r\n%s\r\n",
                        code, http_status_str((enum http_status)code), date, content_type, body.len,
                        connection->closes ? "close" : "keep-alive",
                        code == HTTP_STATUS_UNAUTHORIZED ? "WWW-Authenticate: Bearer\r\n" : "");
    if (parser->method != HTTP_HEAD)
        evbuffer_add(output, body.ptr, body.len);
    http_connection_enter(connection, REPLYING);
    http_server_drop_body(connection);
}

void
http_reply_text(struct http_request *request, int code, const char *text)
{
    struct wc_buf line = {0};
    printable_put_line(&line, text);
    wc_buf_putc(&line, '\n');
    http_reply(request, code, "text/plain; charset=utf-8", wc_buf_bytes(&line));
    wc_buf_free(&line);
}

/* Replies, and reads no further request. */
static int
refuse(struct http_connection *connection, int code, const char *text)
{
    connection->closes = true;
    http_reply_text(&connection->request, code, text);
    return GIVE_UP;
}

static int
refuse_long_body(struct http_connection *connection)
{
    return refuse(connection, HTTP_STATUS_PAYLOAD_TOO_LARGE,
                  "the body is longer than --max-message-size");
}

static int
keep(struct http_connection *connection, struct wc_buf *buf, const char *bytes, size_t len)
{
    if (connection->target.len + connection->headers.len + len > LONGEST_HEADERS)
        return refuse(connection, HTTP_STATUS_REQUEST_HEADER_FIELDS_TOO_LARGE,
                      "the headers are longer than 16 kB");
    wc_buf_put(buf, bytes, len);
    return GO_ON;
}

static int
on_target(http_parser *parser, const char *bytes, size_t len)
{
    struct http_connection *connection = parser->data;
    return keep(connection, &connection->target, bytes, len);
}

static void
end_field(struct http_connection *connection)
{
    struct wc_buf *headers = &connection->headers;
    while (headers->len > 0 &&
           (headers->ptr[headers->len - 1] == ' ' || headers->ptr[headers->len - 1] == '\t'))
        headers->len--;
    wc_buf_putc(headers, '\0');
    connection->in_value = !connection->in_value;
}

/* Names and values come in pieces. Those after a chunked body are of no use. */
static int
keep_field(struct http_connection *connection, bool is_value, const char *bytes, size_t len)
{
    if (connection->state != READING_HEADERS)
        return GO_ON;
    if (connection->in_value != is_value)
        end_field(connection);
    return keep(connection, &connection->headers, bytes, len);
}

static int
on_name(http_parser *parser, const char *bytes, size_t len)
{
    return keep_field(parser->data, false, bytes, len);
}

static int
on_value(http_parser *parser, const char *bytes, size_t len)
{
    return keep_field(parser->data, true, bytes, len);
}

static const char *
cut_target(char *target, const struct http_parser_url *url, enum http_parser_url_fields field)
{
    if (!(url->field_set & 1U << field))
        return "";
    char *part = target + url->field_data[field].off;
    part[url->field_data[field].len] = '\0';
    return part;
}

static int
on_headers(http_parser *parser)
{
    struct http_connection *connection = parser->data;
    struct http_request *request = &connection->request;
    const struct http_config *config = &connection->server->config;
    while (connection->in_value ||
           (connection->headers.len > 0 && connection->headers.ptr[connection->headers.len - 1]))
        end_field(connection);
    char *target = wc_buf_text(&connection->target);
    struct http_parser_url url = {0};
    if (http_parser_parse_url(target, connection->target.len, false, &url) != 0)
        return refuse(connection, HTTP_STATUS_BAD_REQUEST, "the request's target is malformed");
    *request = (struct http_request){.method = http_method_str((enum http_method)parser->method),
                                     .path = cut_target(target, &url, UF_PATH),
                                     .query = cut_target(target, &url, UF_QUERY),
                                     .longest_body = config->longest_body};

    bool chunked = parser->flags & F_CHUNKED;
    uint64_t len = parser->flags & F_CONTENTLENGTH ? parser->content_length : 0;
    connection->body_unread = chunked || len > 0;
    config->screen(config->context, request);
    if (connection->state == REPLYING)
        return connection->closes ? GIVE_UP : GO_ON;
    if (len > request->longest_body)
        return refuse_long_body(connection);

    http_server_admit(connection);
    connection->room_wanted = chunked ? request->longest_body : (size_t)len;
    const char *expectation = http_header(request, "Expect");
    if (expectation && strcasecmp(expectation, "100-continue") == 0 && connection->body_unread)
        evbuffer_add_printf(bufferevent_get_output(connection->stream),
                            "HTTP/1.1 100 Continue\r\n\r\n");
    http_connection_enter(connection, READING_BODY);
    return GO_ON;
}

static int
on_body(http_parser *parser, const char *bytes, size_t len)
{
    struct http_connection *connection = parser->data;
    struct wc_buf *body = &connection->body;
    if (body->len + len > connection->request.longest_body)
        return refuse_long_body(connection);
    if ((body->len + len) / BODY_STEP > body->len / BODY_STEP)
        http_server_renew(connection);
    wc_buf_put(body, bytes, len);
    return GO_ON;
}

static int
on_end(http_parser *parser)
{
    struct http_connection *connection = parser->data;
    const struct http_config *config = &connection->server->config;
    connection->body_unread = false;
    if (connection->state == READING_BODY) {
        connection->request.body = wc_buf_bytes(&connection->body);
        config->serve(config->context, &connection->request);
    }
    http_parser_pause(parser, true);
    return GO_ON;
}

static void
on_readable(struct bufferevent *stream, void *context)
{
    static const http_parser_settings callbacks = {
        .on_url = on_target,
        .on_header_field = on_name,
        .on_header_value = on_value,
        .on_headers_complete = on_headers,
        .on_body = on_body,
        .on_message_complete = on_end,
    };
    struct http_connection *connection = context;
    http_parser *parser = &connection->parser;
    struct evbuffer *input = bufferevent_get_input(stream);
    if (connection->state == LINGERING)
        evbuffer_drain(input, evbuffer_get_length(input));
    for (size_t len; (connection->state == READING_HEADERS || connection->state == READING_BODY) &&
                     (len = evbuffer_get_length(input)) > 0;) {
        if (connection->body.len >= BODY_STEP && !connection->room_held &&
            !http_server_take_room(connection)) {
            http_connection_enter(connection, AWAITING_ROOM);
            return;
        }
        const char *bytes = (const char *)evbuffer_pullup(input, -1);
        evbuffer_drain(input, http_parser_execute(parser, &callbacks, bytes, len));
        if (HTTP_PARSER_ERRNO(parser) != HPE_OK && connection->state != REPLYING)
            refuse(connection, HTTP_STATUS_BAD_REQUEST,
                   http_errno_description(HTTP_PARSER_ERRNO(parser)));
    }
}

static void
await_request(struct http_connection *connection)
{
    http_parser_init(&connection->parser, HTTP_REQUEST);
    connection->parser.data = connection;
    connection->target.len = connection->headers.len = 0;
    http_connection_enter(connection, READING_HEADERS);
}

static void
on_written(struct bufferevent *stream, void *context)
{
    struct http_connection *connection = context;
    if (connection->state != REPLYING || evbuffer_get_length(bufferevent_get_output(stream)) > 0)
        return;
    if (connection->closes) {
        shutdown(bufferevent_getfd(stream), SHUT_WR);
        http_connection_enter(connection, LINGERING);
    } else {
        await_request(connection);
    }
    on_readable(stream, connection);
}

static void
on_event(struct bufferevent *stream, short what, void *context)
{
    (void)stream;
    if (!(what & (BEV_EVENT_EOF | BEV_EVENT_ERROR)))
        return;
    http_connection_close(context);
    /* The thread's other users of OpenSSL, such as libpq, would take these for their own. */
    ERR_clear_error();
}

void
http_connection_start(struct http_connection *connection)
{
    bufferevent_setcb(connection->stream, on_readable, on_written, on_event, connection);
    await_request(connection);
}

void
http_connection_expire(struct http_connection *connection)
{
    if (connection->state == AWAITING_ROOM)
        refuse(connection, HTTP_STATUS_SERVICE_UNAVAILABLE,
               "too many large bodies are being received; send it again");
    else
        http_connection_close(connection);
}
