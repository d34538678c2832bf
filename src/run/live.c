/* walcap run: sessions with a server, each from the stored state, until one ends for good. */
#include <inttypes.h>
#include <stdio.h>

#include "bootstrap.h"
#include "node.h"
#include "run.h"
#include "survey.h"
#include "walcap/clock.h"
#include "walcap/commands.h"
#include "walcap/log.h"
#include "walcap/position.h"
#include "walcap/signals.h"

enum { FIRST_BACKOFF_MS = 100, LONGEST_BACKOFF_MS = 5000 };

struct live {
    struct run run;
    struct stale_backends stale;
    bool reached_source; /* a source that was never reached is more likely mistyped than down */
    bool has_node;
    struct saved peeked; /* a peek starts each session from the same state */
};

/* In a failover, the address may lead to the standby a moment before it is promoted. */
static enum wc_status
check_state_is_writable(const struct live *live, struct link *link, struct wc_error *err)
{
    enum wc_status status = state_check(link->state, true, err);
    return status != WC_OK && live->has_node ? err->status = WC_RETRY : status;
}

static enum wc_status
load_node(struct live *live, struct link *link, struct saved *saved, bool *is_new,
          struct wc_error *err)
{
    const struct settings *settings = link->settings;
    if (!settings->peek)
        WC_TRY(link_lock_node(link, err));
    enum wc_status status = state_load(link->state, settings->node, saved, err);
    *is_new = status == WC_MISSING;
    if (*is_new && live->has_node)
        return wc_remedy(err, "it was there before the connection was lost; starting walcap again "
                              "begins a new node at the present");
    if (status != WC_OK && !*is_new)
        return status;
    if (!*is_new)
        WC_TRY(node_check_identity(link, &saved->node, err));
    if (!*is_new && !settings->peek)
        WC_TRY(check_state_is_writable(live, link, err));
    WC_TRY(link_claim_work_dir(link, err));
    if (!*is_new)
        return WC_OK;
    if (!settings->peek)
        return node_create(link, NULL, saved, err);

    saved->node.id = settings->node;
    status = bootstrap(link, NULL, saved, err);
    link_stop_wal(link);
    return status;
}

static void
copy_saved(struct saved *to, const struct saved *from)
{
    to->node = from->node;
    wc_buf_put(&to->catalog, from->catalog.ptr, from->catalog.len);
}

static enum wc_status
find_node(struct live *live, struct link *link, struct saved *saved, struct wc_error *err)
{
    const struct settings *settings = link->settings;
    bool is_new = false;
    if (settings->peek && live->has_node) {
        copy_saved(saved, &live->peeked);
        WC_TRY(node_check_identity(link, &saved->node, err));
        return link_claim_work_dir(link, err);
    }
    WC_TRY(load_node(live, link, saved, &is_new, err));
    if (live->has_node)
        return WC_OK;
    WC_TRY(is_new ? survey_saved(saved, settings, err) : survey_link(link, err));
    if (settings->peek)
        copy_saved(&live->peeked, saved);
    live->run.began_at = saved->node.position;
    live->has_node = true;
    return WC_OK;
}

/* Sets *wanted to where output goes on. */
static enum wc_status
choose_destination(const struct run *run, const struct node *node, struct destination *wanted,
                   struct wc_error *err)
{
    const struct destination *bound = &node->destination;
    *wanted = (struct destination){.offset = -1};
    if (run->settings->peek)
        return WC_OK;
    WC_TRY(sink_name(run->settings->output, wanted->path, err));
    if (wanted->path[0])
        snprintf(wanted->format, sizeof wanted->format, "%s", run->choice.format->name);
    if (strcmp(wanted->path, bound->path) == 0 && strcmp(wanted->format, bound->format) == 0)
        *wanted = *bound;
    else if (bound->path[0] && !run->settings->change_destination)
        return wc_fail(err, WC_FAILED,
                       "node %" PRId64 " delivers %s to %s, which would miss these changes; give "
                       "that --output and --format, or --peek, or --change-destination",
                       node->id, bound->format, bound->path);
    return WC_OK;
}

/* The place in a file is stored before the first write, so that a crash finds it again. */
static enum wc_status
bind_destination(struct link *link, struct node *node, struct sink *sink, struct destination wanted,
                 struct wc_error *err)
{
    const struct destination *bound = &node->destination;
    sink->mark(sink, &wanted);
    if (strcmp(wanted.path, bound->path) == 0 && strcmp(wanted.format, bound->format) == 0 &&
        (!wanted.path[0] || (wanted.offset == bound->offset && wanted.check == bound->check)))
        return WC_OK;
    WC_TRY(sink->sync(sink, err));
    node->destination = wanted;
    return state_save(link->state, node, wc_bytes_of(""), err);
}

static bool
state_fails_over_too(const struct link *link)
{
    return strcmp(PQhost(link->state->conn), PQhost(link->source.conn)) == 0 &&
           strcmp(PQport(link->state->conn), PQport(link->source.conn)) == 0;
}

static void
warn_of_timeline(const struct link *link, const struct sink *sink)
{
    uint32_t newest = timeline_newest(&link->history);
    if (sink->exactly_once || !state_fails_over_too(link))
        log_info("following the source onto timeline %" PRIu32, newest);
    else
        log_warning("the source is now on timeline %" PRIu32 ", which may lack commits that were "
                    "delivered; only a --state on another server lets walcap tell",
                    newest);
}

/* A service's log shows each start and reconnect; a run with an end stays quiet for scripts. */
static void
announce(const struct run *run, const struct node *node)
{
    const char *output = run->settings->output;
    log_write(run->until == UINT64_MAX ? LOG_INFO : LOG_DEBUG,
              "node %" PRId64 " captures database %s from %s to %s", node->id, node->database,
              position_name(node->timeline, node->position, node->segment_size).text,
              output ? output : "stdout");
}

static enum wc_status
deliver(struct live *live, struct link *link, struct saved *saved, struct wc_error *err)
{
    struct run *run = &live->run;
    struct node *node = &saved->node;
    bool saves = !run->settings->peek;
    struct destination wanted;
    WC_TRY(choose_destination(run, node, &wanted, err));
    WC_TRY(node_follow_history(link, node, err));
    if (run->timeline != 0)
        WC_TRY(node_check_history(
            link, (struct footprint){run->timeline, run->delivered, run->recent_commits}, err));
    if (saves)
        WC_TRY(node_repair_slot(link, node, err));
    WC_TRY(link_start_wal(link, saves ? node->slot : NULL, err));
    keeper_report(link->keeper, node->restart);

    struct sink *sink;
    bool timeline_changed = node->timeline != timeline_newest(&link->history);
    WC_TRY(sink_open(&(struct sink_config){run->settings->output, &wanted,
                                           &run->choice.format->marks, timeline_changed},
                     &sink, err));
    if (timeline_changed && !run->salvaging)
        warn_of_timeline(link, sink);
    enum wc_status status = saves ? bind_destination(link, node, sink, wanted, err) : WC_OK;
    if (status == WC_OK) {
        announce(run, node);
        status = capture(&(struct capture_config){run, link, link->segments, &link->history,
                                                  link->work_dir, saved, sink, saves},
                         err);
    }
    sink->close(sink);
    if (status == WC_MISSING)
        return node_offer_reset(node->id,
                                "restore it from the archive into a directory given as --wal-dir, "
                                "or give up the changes in between and",
                                err);
    return status;
}

static enum wc_status
open_and_deliver(struct live *live, struct link *link, struct saved *saved, struct wc_error *err)
{
    struct run *run = &live->run;
    WC_TRY(link_connect(link, err));
    WC_TRY(node_check_source(link, err));
    if (!live->reached_source) {
        WC_TRY(run_read_positions(run, link->server.segment_size, err));
        if (run->until_now)
            WC_TRY(link_now(link, &run->until, err));
        live->reached_source = true;
    }
    WC_TRY(find_node(live, link, saved, err));
    return deliver(live, link, saved, err);
}

static enum wc_status
run_session(struct live *live, struct wc_error *err)
{
    struct link link = {live->run.settings, live->run.status, &live->stale, .state = NULL};
    struct saved saved = {0};
    live->run.failed_lsn = 0;
    enum wc_status status = open_and_deliver(live, &link, &saved, err);
    link_close(&link);
    wc_buf_free(&saved.catalog);
    return status;
}

/* The catalog had already moved past the failure, so saving up to it takes another session. */
static void
salvage(struct live *live)
{
    struct wc_error err;
    live->run.until = live->run.failed_lsn - 1;
    live->run.until_now = false;
    live->run.salvaging = true;
    if (run_session(live, &err) != WC_OK)
        log_warning("could not save the progress up to the failure: %s", err.message);
}

static enum wc_status
run_sessions(struct live *live, struct wc_error *err)
{
    const struct settings *settings = live->run.settings;
    struct status *status = live->run.status;
    for (int64_t backoff_ms = FIRST_BACKOFF_MS;;
         backoff_ms = WC_MIN(backoff_ms * 2, LONGEST_BACKOFF_MS)) {
        int64_t started = clock_ms();
        enum wc_status result = run_session(live, err);
        if (result == WC_OK)
            return WC_OK;
        status->errors++;
        if (signals_stop_requested() && (result == WC_RETRY || !live->has_node)) {
            log_warning("%s", err->message);
            return WC_OK;
        }
        if (result != WC_RETRY && live->run.failed_lsn != 0 && !settings->peek)
            salvage(live);
        if (result != WC_RETRY || settings->no_loop || !live->reached_source)
            return result;

        if (clock_ms() - started > LONGEST_BACKOFF_MS)
            backoff_ms = FIRST_BACKOFF_MS;
        log_warning("%s; trying again in %.1f s", err->message, (double)backoff_ms / 1000);
        if (!signals_sleep(backoff_ms))
            return WC_OK;
        status->retries++;
    }
}

enum wc_status
capture_run(const struct settings *settings, struct status *status, struct wc_error *err)
{
    struct live live = {0};
    enum wc_status result = run_start(&live.run, settings, status, err);
    if (result == WC_OK)
        result = run_sessions(&live, err);
    run_finish(&live.run);
    wc_buf_free(&live.peeked.catalog);
    return result;
}
