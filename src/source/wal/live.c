/* walcap run: sessions with a server, each from the stored state, until one ends for good. */
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/position.h"
#include "base/signals.h"
#include "bootstrap.h"
#include "commands.h"
#include "copying.h"
#include "engine/destination.h"
#include "engine/rules/check.h"
#include "engine/sessions.h"
#include "last_delivery.h"
#include "node.h"
#include "run.h"
#include "standbys.h"
#include "survey.h"
#include "witness.h"

struct live {
    struct sessions sessions;
    struct run run;
    struct stale_backends stale;
    struct witness witness;    /* of the last session, which a state in the source may have lost */
    struct saved peeked;       /* a peek starts each session from the same state */
    struct standbys *standbys; /* they outlast a session, as the source may be what is down */
    struct {
        uint64_t lsn;
        uint32_t oid;
    } reloaded; /* the last failure that a reload was to get past */
};

/* In a failover, the address may lead to the standby a moment before it is promoted. */
static enum wc_status
check_state_is_writable(const struct live *live, struct link *link, struct wc_error *err)
{
    enum wc_status status = state_check(link->state, true, err);
    return status != WC_OK && live->sessions.started ? err->status = WC_RETRY : status;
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
    if (*is_new && live->sessions.started)
        return wc_remedy(err,
                         "it was there before the connection was lost; restore its rows, or to "
                         "begin anew at the present, drop any slot that it has left (walcap "
                         "slot list), and copy the data again");
    if (status != WC_OK && !*is_new)
        return status;
    if (!*is_new)
        WC_TRY(node_check_identity(link, &saved->node, err));
    if (!*is_new && !settings->peek)
        WC_TRY(check_state_is_writable(live, link, err));
    WC_TRY(link_claim_work_dir(link, err));
    if (!*is_new)
        return WC_OK;
    WC_TRY(rules_check(settings, err));
    if (settings->copy.snapshot)
        WC_TRY(copying_check(settings, err));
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
    if (settings->peek && live->sessions.started) {
        copy_saved(saved, &live->peeked);
        WC_TRY(node_check_identity(link, &saved->node, err));
        return link_claim_work_dir(link, err);
    }
    WC_TRY(load_node(live, link, saved, &is_new, err));
    if (live->sessions.started)
        return WC_OK;
    WC_TRY(is_new ? survey_saved(saved, settings, err) : survey_link(link, err));
    if (settings->peek)
        copy_saved(&live->peeked, saved);
    live->run.began_at = saved->node.position;
    live->sessions.started = true;
    return WC_OK;
}

static bool
state_fails_over_too(const struct link *link)
{
    return strcmp(PQhost(link->state->conn), PQhost(link->source.conn)) == 0 &&
           strcmp(PQport(link->state->conn), PQport(link->source.conn)) == 0;
}

static void
warn_of_timeline(const struct link *link, bool was_checked)
{
    uint32_t newest = timeline_newest(&link->history);
    if (was_checked || !state_fails_over_too(link))
        log_info("following the source onto timeline %" PRIu32, newest);
    else
        log_warning("the source is now on timeline %" PRIu32 ", which may lack commits that were "
                    "delivered; only the last run's --work-dir, or a --state on another server, "
                    "lets walcap tell",
                    newest);
}

/* A service's log shows each start and reconnect; a run with an end stays quiet for scripts. */
static void
announce(const struct run *run, const struct node *node)
{
    const char *output =
        run->settings->destination->is_local ? run->settings->output : run->destination.path;
    log_write(run->until == UINT64_MAX ? LOG_INFO : LOG_DEBUG,
              "node %" PRId64 " captures database %s from %s to %s", node->id, node->database,
              position_name(node->timeline, node->position, node->segment_size).text,
              output ? output : "stdout");
}

static enum wc_status
capture_filtered(struct delivery *delivery, struct saved *saved, struct wc_error *err)
{
    struct run *run = delivery->run;
    struct link *link = delivery->link;
    struct snapshot_filter *filter;
    WC_TRY(snapshot_filter_new(delivery, &filter, err));
    enum wc_status status = WC_OK;
    if (delivery->record.exists && !run->catching_up)
        status = copying_announce(delivery, filter ? filter->until : 0, err);
    bool has_news = false;
    if (status == WC_OK && run->until_now && delivery->sink->aim)
        status = delivery->sink->aim(delivery->sink, &has_news, err);
    if (status == WC_OK && has_news)
        status = link_now(link, &run->until, err);
    /* The tables are consistent with each other only from that position on. */
    if (filter && run->until_now)
        run->until = WC_MAX(run->until, filter->until);
    if (status == WC_OK)
        status = capture(&(struct capture_config){run, link, link->segments, &link->history,
                                                  link->work_dir, saved, delivery->sink,
                                                  !run->settings->peek, filter},
                         err);
    snapshot_filter_free(filter);
    return status;
}

/*
 * After a kill, the destination is further on than the saved state. A copy must not come between
 * the two: a file's tail is compared with the output, and the saved catalog says what tables a
 * target has.
 */
static bool
is_ahead_of_state(const struct delivery *delivery)
{
    struct stat file;
    if (delivery->sink->claim)
        return delivery->run->applied > delivery->node->position;
    return delivery->run->settings->destination->is_local && delivery->wanted.path[0] &&
           stat(delivery->wanted.path, &file) == 0 && file.st_size > delivery->wanted.offset;
}

static enum wc_status
catch_up_state(struct delivery *delivery, struct saved *saved, struct wc_error *err)
{
    struct run *run = delivery->run;
    uint64_t until = run->until;
    bool until_now = run->until_now;
    if (delivery->sink->claim) {
        run->until = run->applied;
        run->until_now = false;
    } else {
        WC_TRY(link_now(delivery->link, &run->until, err));
    }
    run->catching_up = true;
    enum wc_status status = capture_filtered(delivery, saved, err);
    if (status == WC_OK && !signals_stop_requested())
        status = delivery->sink->settle(delivery->sink, err);
    run->until = until;
    run->until_now = until_now;
    run->catching_up = false;
    return status == WC_OK && !signals_stop_requested() ? WC_NEW_SESSION : status;
}

static enum wc_status
copy_and_capture(struct delivery *delivery, struct saved *saved, struct wc_error *err)
{
    WC_TRY(copying_check_selection(delivery, err));
    if (copying_is_due(delivery)) {
        if (is_ahead_of_state(delivery) && !delivery->sink->claim &&
            delivery->run->settings->rules->former)
            return wc_fail(err, WC_FAILED,
                           "the output file is further on than the stored state, as after a kill, "
                           "and its end is under the node's earlier rules; first run once with "
                           "those, and --until now");
        if (is_ahead_of_state(delivery))
            return catch_up_state(delivery, saved, err);
        WC_TRY(copying_run(delivery, err));
    }
    WC_TRY(copying_note_selection(delivery, err));
    WC_TRY(copying_check_overlap(delivery, saved, err));
    db_close(delivery->db);
    delivery->db = delivery->record.db = NULL;
    return capture_filtered(delivery, saved, err);
}

static enum wc_status
deliver(struct live *live, struct delivery *delivery, struct saved *saved, struct wc_error *err)
{
    struct run *run = delivery->run;
    struct link *link = delivery->link;
    struct node *node = &saved->node;
    bool saves = !run->settings->peek;
    WC_TRY(delivery_choose(delivery, err));
    WC_TRY(node_follow_history(link, node, err));
    /* A node on a later timeline has been reset, or checked, with another --work-dir. */
    struct last_delivery last = last_delivery_read(link);
    if (last.timeline < node->timeline)
        last = (struct last_delivery){0};
    if (last.lsn != 0)
        WC_TRY(node_check_history(
            link, (struct footprint){last.timeline, last.lsn, last.recent_commits}, err));
    if (last.witness.lsn > live->witness.lsn)
        live->witness = last.witness;
    struct footprint delivered = {run->timeline, run->delivered, run->recent_commits};
    if (run->timeline != 0 && node_check_history(link, delivered, err) != WC_OK)
        return saves && run->settings->destination->is_local && delivery->wanted.path[0]
                   ? wc_remedy(err, "or start walcap again, which says what to cut off the file")
                   : err->status;
    bool in_doubt;
    WC_TRY(witness_is_in_doubt(link, node, &in_doubt, err));
    if (saves)
        WC_TRY(node_repair_slot(link, node, err));
    WC_TRY(link_start_wal(link, saves ? node->slot : NULL, err));
    if (in_doubt)
        WC_TRY(witness_check(link, node->witness, run->until, err));
    if (live->witness.lsn > node->witness.lsn)
        WC_TRY(witness_check(link, live->witness, run->until, err));
    keeper_report(link->keeper, node->restart);
    if (saves)
        WC_TRY(standbys_follow(&live->standbys, link, node, state_fails_over_too(link), err));

    WC_TRY(delivery_open(delivery, err));
    if (node->timeline != timeline_newest(&link->history) && !run->saving_until_failure)
        warn_of_timeline(link, delivery->sink->exactly_once || last.lsn != 0);
    announce(run, node);
    if (saves)
        source_id_of_postgresql(link->identity.system_id, link->server.database_oid,
                                &live->sessions.delivered);
    enum wc_status status = copy_and_capture(delivery, saved, err);
    if (segments_witness(link->segments).lsn != 0)
        live->witness = segments_witness(link->segments);
    if (status == WC_MISSING)
        return node_offer_reset(
            node->id,
            "restore it from the archive into a directory given as --wal-dir, "
            "or have --restore-command fetch it, or give up the changes in between and ",
            err);
    return status;
}

static enum wc_status
open_and_deliver(struct live *live, struct link *link, struct saved *saved, struct wc_error *err)
{
    struct run *run = &live->run;
    WC_TRY(link_connect(link, err));
    WC_TRY(node_check_source(link, err));
    if (!live->sessions.reached) {
        WC_TRY(run_read_positions(run, link->server.segment_size, err));
        if (run->until_now)
            WC_TRY(link_now(link, &run->until, err));
    }
    run->choice.database = link->server.database;
    run->destination = (struct bound_output){.offset = -1};
    if (!run->settings->peek)
        WC_TRY(destination_name(run->settings, &run->choice, &run->destination, err));
    live->sessions.reached = true;
    WC_TRY(find_node(live, link, saved, err));
    struct delivery delivery = {.run = run, .link = link, .node = &saved->node};
    enum wc_status status = deliver(live, &delivery, saved, err);
    delivery_close(&delivery);
    return status;
}

static enum wc_status
run_session(struct live *live, struct wc_error *err)
{
    struct link link = {live->run.settings, live->run.status, &live->stale, .state = NULL};
    struct saved saved = {0};
    live->run.failed_lsn = live->run.failed_oid = 0;
    enum wc_status status = open_and_deliver(live, &link, &saved, err);
    link_close(&link);
    wc_buf_free(&saved.catalog);
    return status;
}

/* The catalog had already moved past the failure, so saving up to it takes another session. */
static void
save_until_failure(struct live *live)
{
    struct wc_error err;
    const struct run before = live->run;
    live->run.until = live->run.failed_lsn - 1;
    live->run.until_now = false;
    live->run.saving_until_failure = true;
    if (run_session(live, &err) != WC_OK)
        log_warning("could not save the progress up to the failure: %s", err.message);
    live->run.until = before.until;
    live->run.until_now = before.until_now;
    live->run.saving_until_failure = false;
}

/*
 * Where the rules lack a value, a stream gets the table anew, as a SQL target gets a resync. That
 * would take it past a position that --until gives.
 */
static bool
get_past_failure(struct live *live, const struct wc_error *err)
{
    struct run *run = &live->run;
    bool is_again = run->failed_lsn == live->reloaded.lsn && run->failed_oid == live->reloaded.oid;
    live->reloaded.lsn = run->failed_lsn;
    live->reloaded.oid = run->failed_oid;
    save_until_failure(live);
    if (!live->reloaded.oid || is_again || (run->settings->until && !run->until_now))
        return false;
    run->reload_oid = live->reloaded.oid;
    log_warning("%.*s; reloading the table", (int)strcspn(err->message, ";"), err->message);
    return true;
}

static enum wc_status
run_and_save(struct sessions *sessions, struct wc_error *err)
{
    struct live *live = (struct live *)sessions;
    enum wc_status status;
    do {
        status = run_session(live, err);
        if (status != WC_OK && status != WC_RETRY && status != WC_NEW_SESSION &&
            live->run.failed_lsn != 0 && !sessions->settings->peek && get_past_failure(live, err))
            status = WC_NEW_SESSION;
    } while (status == WC_NEW_SESSION);
    return status;
}

enum wc_status
capture_run(const struct settings *settings, struct status *status, struct wc_error *err)
{
    struct live live = {.sessions = {settings, status, .run_one = run_and_save}};
    enum wc_status result = run_start(&live.run, settings, status, err);
    if (result == WC_OK)
        result = sessions_run(&live.sessions, err);
    standbys_stop(live.standbys);
    run_finish(&live.run);
    wc_buf_free(&live.peeked.catalog);
    return result;
}
