/* Answers position --wait, verify and cutover. */
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/position.h"
#include "internal.h"
#include "state/database.h"
#include "state/levelling.h"
#include "state/target_nodes.h"

enum {
    LONGEST_HOLD_MS = 30000, /* for an asker that has stalled */
    WATCH_MS = 1000, /* after a cut-over, for a writer that reconnects and passes the fence */
    MOST_REQUESTS = 100,
};

/* Only a node of run has a row in the state, by which position --wait finds it. */
static bool
is_awaited(const struct schema_follower *self)
{
    return self->config.settings->source_traits.can_recopy;
}

static enum wc_status
connect_state(struct schema_follower *self, struct pg **state, struct wc_error *err)
{
    WC_TRY(sync_connect_source(&self->sync, err));
    return state_connect_beside(db_pg(self->sync.source), &self->state, self->config.settings,
                                state, err);
}

enum wc_status
serving_level(struct schema_follower *self, uint64_t lsn, struct wc_error *err)
{
    struct pg *state;
    struct wc_error later;
    enum wc_status status = follower_level(self, false, err);
    if (status == WC_RETRY || !is_awaited(self))
        return status;
    if (connect_state(self, &state, &later) != WC_OK ||
        levelling_answer(state, self->config.node, lsn, status == WC_OK ? "" : err->message,
                         &later) != WC_OK)
        return (*err = later).status;
    self->answered_lsn = lsn;
    /* A remedy may be a setting of the role, which only a new session has. */
    if (status != WC_OK) {
        db_close(self->sync.source);
        self->sync.source = NULL;
    }
    return self->is_started ? sync_connect_source(&self->sync, err) : status;
}

/* Sets state to NULL for a node without one, and channel too if its source is a standby. */
static enum wc_status
listen_to(struct schema_follower *self, struct pg **state, struct pg **channel,
          struct wc_error *err)
{
    WC_TRY(sync_connect_source(&self->sync, err));
    struct pg *source = db_pg(self->sync.source);
    *state = NULL;
    if (is_awaited(self))
        WC_TRY(connect_state(self, state, err));
    bool is_new = self->listener != source->backend_pid;
    if (is_new)
        WC_TRY(server_describe(source, &self->server, err));
    *channel = self->server.standby ? *state : source;
    if (is_new && *state)
        WC_TRY(levelling_listen(*state, err));
    if (is_new && *channel)
        WC_TRY(requests_listen(*channel, err));
    self->listener = source->backend_pid;
    return WC_OK;
}

static void
queue_request(struct schema_follower *self, const struct request *request)
{
    bool is_known = request->node != self->config.node;
    const struct request *queued = (const void *)self->requests.ptr;
    size_t count = self->requests.len / sizeof *queued;
    for (size_t i = 0; i < count; i++)
        is_known |= queued[i].token == request->token;
    for (size_t i = 0; i < REMEMBERED_TOKENS; i++)
        is_known |= self->answered[i] == request->token;
    if (!is_known && count < MOST_REQUESTS)
        wc_buf_put(&self->requests, request, sizeof *request);
}

static enum wc_status
take_notices(struct schema_follower *self, struct pg *pg, struct wc_error *err)
{
    if (!PQconsumeInput(pg->conn) || PQstatus(pg->conn) == CONNECTION_BAD)
        return pg_fail_lost(pg, err);
    for (PGnotify *notice; (notice = PQnotifies(pg->conn)); PQfreemem(notice)) {
        struct request request;
        if (request_parse(notice, &request))
            queue_request(self, &request);
        levelling_take_request(notice, self->config.node, &self->asked_lsn);
    }
    return WC_OK;
}

enum wc_status
serving_await(struct schema_follower *self, int patience_ms, struct wc_error *err)
{
    struct pg *state, *channel;
    WC_TRY(listen_to(self, &state, &channel, err));
    struct pollfd watched[] = {{self->event, POLLIN, 0},
                               {state ? PQsocket(state->conn) : -1, POLLIN, 0},
                               {channel ? PQsocket(channel->conn) : -1, POLLIN, 0}};
    size_t before = self->requests.len;
    for (int turn = 0; turn < 2 && self->requests.len == before; turn++) {
        if (turn > 0)
            poll(watched, ARRAY_LEN(watched), patience_ms);
        if (state)
            WC_TRY(take_notices(self, state, err));
        if (channel)
            WC_TRY(take_notices(self, channel, err));
        patience_ms = self->asked_lsn > self->answered_lsn ? 0 : patience_ms;
    }
    return WC_OK;
}

static enum wc_status
answer(struct schema_follower *self, const struct request *request, enum answer_kind kind,
       const char *text, struct wc_error *err)
{
    struct pg *state, *channel;
    WC_TRY(listen_to(self, &state, &channel, err));
    if (channel)
        WC_TRY(request_answer(channel, request, kind, text, err));
    if (kind != ANSWER_LINE)
        self->answered[self->answer_count++ % REMEMBERED_TOKENS] = request->token;
    return WC_OK;
}

/* After WC_RETRY the request stays unanswered, so that its next repeat is served. */
static enum wc_status
conclude(struct schema_follower *self, const struct request *request, enum wc_status status,
         const char *text, struct wc_error *err)
{
    if (status == WC_RETRY)
        return status;
    char *whole = wc_strdup(status == WC_OK ? text : err->message);
    status = answer(self, request, status == WC_OK ? ANSWER_DONE : ANSWER_FAILED, whole, err);
    free(whole);
    return status;
}

/* Takes the first request of that verb and asker; with REQUEST_VERBS the first of all. */
static bool
take_request(struct schema_follower *self, enum request_verb verb, int asker, struct request *out)
{
    struct request *queued = (void *)self->requests.ptr;
    size_t count = self->requests.len / sizeof *queued, at = 0;
    while (at < count && verb != REQUEST_VERBS &&
           (queued[at].verb != verb || queued[at].asker != asker))
        at++;
    if (at == count)
        return false;
    *out = queued[at];
    memmove(&queued[at], &queued[at + 1], (count - at - 1) * sizeof *queued);
    self->requests.len -= sizeof *queued;
    return true;
}

static enum wc_status
is_asker_there(struct schema_follower *self, const struct request *request, bool *is_there,
               struct wc_error *err)
{
    struct pg *state, *channel;
    char found[2];
    WC_TRY(listen_to(self, &state, &channel, err));
    enum wc_status status =
        pg_query_value(channel, "SELECT true FROM pg_stat_activity WHERE pid = $1",
                       PG_PARAMS(number_text(request->asker).text), found, sizeof found, err);
    *is_there = status == WC_OK;
    return status == WC_MISSING ? WC_OK : status;
}

static enum wc_status
stop_at_moment(struct schema_follower *self, struct moment_taken *moment, struct wc_error *err)
{
    struct levelling levelling = self->levelling;
    WC_TRY(sync_connect_target(&self->sync, err));
    WC_TRY(moment_take(self, moment, err));
    pause_move(self->config.pause, moment->snapshot.after, &moment->snapshot, true);
    WC_TRY(follower_hold(self, moment->snapshot.after, err));
    /* Unlogged tables have no other way to be of that moment. */
    levelling.snapshot = moment->exported;
    self->may_be_suspended = self->config.copies_all;
    return level_tables(&levelling, true, err);
}

/*
 * Commits become visible in nearly the order of their records, but not quite. The stream has
 * stopped at the first that the snapshot does not see, and only going on shows whether it sees a
 * later one.
 */
static enum wc_status
prove_moment(struct schema_follower *self, const struct snapshot *snapshot, struct wc_error *err)
{
    pause_move(self->config.pause, snapshot->after, snapshot, false);
    WC_TRY(follower_hold(self, snapshot->after, err));
    if (!pause_has_met_seen(self->config.pause))
        return WC_OK;
    return wc_fail(err, WC_FAILED, "commits became visible out of their order");
}

static enum wc_status
serve_hold(struct schema_follower *self, const struct request *request, struct moment_taken *moment,
           struct wc_error *err)
{
    string_list_free(&self->resynced);
    enum wc_status status = stop_at_moment(self, moment, err);
    WC_TRY(conclude(self, request, status, moment->exported, err));
    struct request release;
    int64_t deadline = clock_ms() + LONGEST_HOLD_MS;
    for (bool waits = status == WC_OK; waits && clock_ms() < deadline;) {
        WC_TRY(serving_await(self, 200, err));
        if (take_request(self, REQUEST_RELEASE, request->asker, &release))
            return conclude(self, &release, prove_moment(self, &moment->snapshot, err), "", err);
        WC_TRY(follower_check_stop(self, err));
        WC_TRY(is_asker_there(self, request, &waits, err));
    }
    return WC_OK;
}

static enum wc_status
serve_resync(struct schema_follower *self, const struct request *request, struct wc_error *err)
{
    WC_TRY(follower_resync(self, err));
    for (size_t i = 0; i < self->resynced.count; i++)
        WC_TRY(answer(self, request, ANSWER_LINE, self->resynced.items[i], err));
    string_list_free(&self->resynced);
    return WC_OK;
}

static enum wc_status
reach(struct schema_follower *self, const struct request *request, uint64_t *last_change,
      struct wc_error *err)
{
    WC_TRY(follower_await_watch(self, request->verb == REQUEST_REACH ? WATCH_SHAPES : WATCH_ROWS,
                                request->lsn, err));
    enum wc_status status = follower_hold(self, request->lsn, err);
    if (status == WC_OK)
        *last_change = pause_last_change(self->config.pause);
    return follower_go_on(self, status);
}

/* Anyone can send a request, so the target's note decides. The stream stays held to its end. */
static enum wc_status
serve_end(struct schema_follower *self, const struct request *request, uint64_t *last_change,
          struct wc_error *err)
{
    struct cutover_note note;
    WC_TRY(sync_connect_target(&self->sync, err));
    WC_TRY(cutover_note_read(self->sync.target, self->config.node, &note, err));
    if (note.stage != CUTOVER_FINISHED)
        return wc_fail(err, WC_FAILED, "the node's target has no cut-over");
    self->cut = (struct snapshot){.after = request->lsn};
    WC_TRY(follower_hold(self, 0, err));
    WC_TRY(answer(self, request, ANSWER_LINE, "", err));
    pause_move(self->config.pause, UINT64_MAX, &self->cut, true);
    uint64_t present;
    if (!pause_await(self->config.pause, UINT64_MAX, WATCH_MS)) {
        WC_TRY(follower_read_present(self, &present, err));
        WC_TRY(follower_hold(self, present, err));
    }
    *last_change = pause_last_change(self->config.pause);
    struct wc_error end;
    wc_fail(&end, WC_FAILED, "node %" PRId64 " has been cut over", self->config.node);
    wc_caused_by(&end, WC_CAUSE_CUT_OVER);
    follower_fail(self, &end);
    return WC_OK;
}

static enum wc_status
serve(struct schema_follower *self, const struct request *request, struct wc_error *err)
{
    struct moment_taken moment = {0};
    uint64_t last_change = 0;
    enum wc_status status = WC_OK;
    switch (request->verb) {
    case REQUEST_HOLD:
        status = follower_go_on(self, serve_hold(self, request, &moment, err));
        moment_release(&moment);
        return status;
    case REQUEST_LOOK:
        status = follower_look(self, err);
        break;
    case REQUEST_RESYNC:
        status = serve_resync(self, request, err);
        break;
    case REQUEST_REACH:
    case REQUEST_LEVEL:
    case REQUEST_DRAIN:
        status = reach(self, request, &last_change, err);
        if (status == WC_OK && request->verb != REQUEST_REACH)
            status = follower_level(self, request->verb == REQUEST_DRAIN, err);
        break;
    case REQUEST_END:
        status = serve_end(self, request, &last_change, err);
        break;
    default:
        status = wc_fail(err, WC_FAILED, "the node has gone on meanwhile");
    }
    return follower_go_on(self, conclude(self, request, status, lsn_name(last_change).text, err));
}

enum wc_status
serving_answer(struct schema_follower *self, struct wc_error *err)
{
    struct request request;
    if (self->asked_lsn > self->answered_lsn) {
        WC_TRY(serving_level(self, self->asked_lsn, err));
        self->used_ms = clock_ms();
    }
    while (!self->has_failed && take_request(self, REQUEST_VERBS, 0, &request)) {
        bool is_there;
        WC_TRY(is_asker_there(self, &request, &is_there, err));
        if (is_there)
            WC_TRY(serve(self, &request, err));
        self->used_ms = clock_ms();
    }
    return WC_OK;
}
