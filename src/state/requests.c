#include "requests.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/printable.h"

#define REQUEST_CHANNEL "walcap_request"
#define ANSWER_CHANNEL "walcap_answer"

/* Stored in no table, but a node may be of another release than the asker. */
static const char *const verbs[REQUEST_VERBS] = {"look",  "hold",  "release", "resync",
                                                 "reach", "level", "drain",   "end"};

static enum wc_status
notify(struct pg *pg, const char *channel, struct wc_buf *payload, struct wc_error *err)
{
    enum wc_status status = pg_query(pg, "SELECT pg_notify($1, $2)",
                                     PG_PARAMS(channel, wc_buf_text(payload)), NULL, err);
    wc_buf_free(payload);
    return status;
}

enum wc_status
requests_listen(struct pg *pg, struct wc_error *err)
{
    return pg_query(pg, "LISTEN " REQUEST_CHANNEL, NULL, NULL, err);
}

enum wc_status
answers_listen(struct pg *pg, struct wc_error *err)
{
    return pg_query(pg, "LISTEN " ANSWER_CHANNEL, NULL, NULL, err);
}

enum wc_status
request_send(struct pg *pg, const struct request *request, struct wc_error *err)
{
    struct wc_buf payload = {0};
    wc_buf_printf(&payload, "%" PRId64 " %" PRIx64 " %" PRIx64 " %s", request->node, request->token,
                  request->lsn, verbs[request->verb]);
    return notify(pg, REQUEST_CHANNEL, &payload, err);
}

bool
request_parse(const PGnotify *notice, struct request *out)
{
    char *at;
    *out = (struct request){.node = strtoll(notice->extra, &at, 10), .asker = notice->be_pid};
    out->token = strtoull(at, &at, 16);
    out->lsn = strtoull(at, &at, 16);
    while (out->verb < REQUEST_VERBS && (*at != ' ' || strcmp(at + 1, verbs[out->verb]) != 0))
        out->verb++;
    return out->verb < REQUEST_VERBS && strcmp(notice->relname, REQUEST_CHANNEL) == 0;
}

enum wc_status
request_answer(struct pg *pg, const struct request *request, enum answer_kind kind,
               const char *text, struct wc_error *err)
{
    struct wc_buf payload = {0};
    wc_buf_printf(&payload, "%" PRIx64 " %c", request->token, (char)kind);
    printable_put_line(&payload, text);
    return notify(pg, ANSWER_CHANNEL, &payload, err);
}

const char *
answer_parse(const PGnotify *notice, const struct request *request, enum answer_kind *kind)
{
    char *at;
    if (strcmp(notice->relname, ANSWER_CHANNEL) != 0 ||
        strtoull(notice->extra, &at, 16) != request->token || at[0] != ' ' || !at[1])
        return NULL;
    *kind = (enum answer_kind)at[1];
    return at + 2;
}
