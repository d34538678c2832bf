#include "capture.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/signals.h"
#include "engine/checkpointer.h"
#include "engine/destination.h"
#include "look_back.h"
#include "milestone.h"
#include "postgres/shapes/shapes.h"
#include "waiting.h"

enum { LOOK_EVERY_BYTES = 256 << 10, SPOOL_PATIENCE_MS = 10 };

struct capture {
    struct capture_config config;
    struct run *run;
    struct status *status;
    struct catalog *catalog;
    struct shadow *shadow;
    struct pipeline *pipeline;
    struct decoder *decoder;
    struct decoder_findings *findings;
    struct checkpointer *checkpointer;
    bool saves;
    struct milestone_store store;
    struct waiting waiting_at_start;
    uint64_t flushed_at_start; /* no other commit before this can still be waiting */

    uint64_t position;
    uint64_t applied; /* the stored position: before it there is nothing new to save */
    uint64_t marked_position;
    uint64_t marked_restart;
    int64_t marked_ms;
    int64_t seen_commit_time;
    uint64_t discounted; /* the filtered changes that are taken off those of findings */
    struct reach reach;
    bool sound; /* false once the decoder may have stopped halfway through a record */
};

/* Adds the newest commits to those of the stored node, and drops the oldest. */
static void
describe_recent(const struct capture *capture, char *text, size_t size)
{
    const struct decoder_findings *findings = capture->findings;
    uint64_t first = findings->commits - WC_MIN(findings->commits, (uint64_t)RECENT_COMMITS);
    struct wc_buf all = {0};
    if (first == 0)
        wc_buf_puts(&all, capture->config.saved->node.recent_commits);
    for (uint64_t i = first; i < findings->commits; i++) {
        const struct transaction *commit = &findings->recent[i % RECENT_COMMITS];
        wc_buf_printf(&all, "%s%u@" LSN_FMT, all.len ? " " : "", commit->xid,
                      LSN_ARGS(commit->lsn));
    }
    const char *kept = wc_buf_text(&all);
    while (strlen(kept) >= size && strchr(kept, ' '))
        kept = strchr(kept, ' ') + 1;
    snprintf(text, size, "%s", kept);
    wc_buf_free(&all);
}

static void
note_milestone(void *context)
{
    struct capture *capture = context;
    struct milestone *milestone = &capture->store.next;
    milestone->position = capture->marked_position = capture->position;
    milestone->restart = capture->marked_restart =
        decoder_restart(capture->decoder, capture->position);
    milestone->effect = capture->findings->effect;
    milestone->witness = segments_witness(capture->config.segments);
    describe_recent(capture, milestone->recent_commits, sizeof milestone->recent_commits);
    decoder_save(capture->decoder, capture->position, &milestone->entries);

    struct wc_buf emptied = milestone->endings;
    emptied.len = 0;
    milestone->endings = capture->findings->endings;
    capture->findings->endings = emptied;
    capture->marked_ms = clock_ms();
}

static enum wc_status
store_milestone(void *context, const struct bound_output *output, struct wc_error *err)
{
    return milestone_save(&((struct capture *)context)->store, output, err);
}

static enum wc_status
store_delay(void *context, unsigned seconds, struct wc_error *err)
{
    return milestone_save_delay(&((struct capture *)context)->store, seconds, err);
}

static enum wc_status
save_now(struct capture *capture, struct wc_error *err)
{
    return capture->position < capture->applied
               ? pipeline_flush(capture->pipeline, err)
               : checkpointer_save(capture->checkpointer, capture->pipeline, err);
}

/* When the next milestone is due, by clock_ms; INT64_MAX for never. */
static int64_t
mark_due_ms(const struct capture *capture)
{
    if (!capture->saves || capture->position < capture->applied)
        return INT64_MAX;
    uint32_t size = capture->config.saved->node.segment_size;
    int64_t heartbeat_ms = capture->run->settings->heartbeat_ms;
    uint64_t foreign_lsn = capture->findings->foreign_lsn;
    uint64_t restart = decoder_restart(capture->decoder, capture->position);

    /* Without a heartbeat, a segment that holds only progress rows must not cause another row. */
    bool new_segment = capture->position / size > capture->marked_position / size &&
                       (heartbeat_ms > 0 || foreign_lsn > capture->marked_position / size * size);
    bool released =
        capture->marked_restart < capture->marked_position && restart > capture->marked_restart;
    bool held_back = capture->status->restart_lsn < capture->marked_restart;
    if (foreign_lsn > capture->marked_position || new_segment || released || held_back)
        return capture->marked_ms +
               (heartbeat_ms > 0 ? WC_MIN(heartbeat_ms, CHECKPOINT_EVERY_MS) : CHECKPOINT_EVERY_MS);
    return heartbeat_ms > 0 ? capture->marked_ms + heartbeat_ms : INT64_MAX;
}

/* With nowhere to store them, the changes of the catalog would pile up. */
static void
discard_unsaved(struct capture *capture)
{
    struct wc_buf entries = {0};
    if (capture->position >= capture->applied)
        decoder_save(capture->decoder, capture->position, &entries);
    wc_buf_free(&entries);
    capture->findings->endings.len = 0;
    capture->marked_ms = clock_ms();
}

/* The periodic work between records. */
static enum wc_status
housekeep(struct capture *capture, struct wc_error *err)
{
    struct status *status = capture->status;
    int64_t now = clock_ms();
    status->read_lsn = capture->position;
    status->open_transactions = decoder_open_transactions(capture->decoder);
    status->active_ms = now;
    if (capture->config.link)
        WC_TRY(keeper_check(capture->config.link->keeper, err));
    if (checkpointer_reopen_is_due(capture->checkpointer) && capture->position >= capture->applied)
        WC_TRY(checkpointer_reopen(capture->checkpointer, capture->pipeline, err));

    if (!capture->saves) {
        if (now < capture->marked_ms + CHECKPOINT_EVERY_MS)
            return WC_OK;
        discard_unsaved(capture);
        return pipeline_submit(capture->pipeline, err);
    }
    if (capture->position <= capture->flushed_at_start)
        waiting_filter(&capture->waiting_at_start, &capture->findings->endings);
    WC_TRY(checkpointer_check(capture->checkpointer, err));
    if (now < mark_due_ms(capture))
        return WC_OK;
    return checkpointer_request(capture->checkpointer, capture->pipeline, err);
}

/* Commits with nothing to deliver reach no batch, and yet they show how far behind reading is. */
static void
note_backlog(struct capture *capture)
{
    int64_t time = capture->findings->commit_time;
    if (time != capture->seen_commit_time && pipeline_idle(capture->pipeline))
        capture->status->undelivered_time = time;
    capture->seen_commit_time = time;
}

static enum wc_status
flush_all(struct capture *capture, struct wc_error *err)
{
    struct sink *sink = capture->config.sink;
    WC_TRY(pipeline_drain(capture->pipeline, err));
    capture->status->read_lsn = capture->position;
    capture->status->undelivered_time = 0;
    capture->seen_commit_time = capture->findings->commit_time;
    return capture->position >= capture->applied ? sink->settle(sink, err) : WC_OK;
}

/* stalled says that no record came since the last wait. */
static enum wc_status
await_wal(struct capture *capture, bool stalled, struct wc_error *err)
{
    const struct link *link = capture->config.link;
    bool caught_up = link && segments_passed(link->segments, keeper_flushed(link->keeper));
    if (caught_up)
        WC_TRY(flush_all(capture, err));
    WC_TRY(housekeep(capture, err));
    if (caught_up || stalled)
        WC_TRY(pipeline_drain(capture->pipeline, err));

    /* A milestone that is overdue waits for the checkpointer, which wakes this thread. */
    int64_t left = mark_due_ms(capture) - clock_ms();
    int64_t longest = caught_up || stalled ? CHECKPOINT_EVERY_MS : SPOOL_PATIENCE_MS;
    signals_wait(left > 0 ? WC_MIN(left, longest) : WC_MIN(longest, 100));
    return WC_OK;
}

/* Gives the shadow, which is as of lsn, what it needs. Reading then goes on at the position. */
static enum wc_status
supply_shadow(struct capture *capture, uint64_t lsn, struct wc_error *err)
{
    const struct capture_config *config = &capture->config;
    struct decoder_findings *findings = capture->findings;
    struct look_back look = {capture->shadow, config->segments, config->saved->node.segment_size,
                             lsn};
    if (findings->needs_seed)
        WC_TRY(look_back_seed(&look, config->link, err));
    if (findings->needs_search && shadow_lacks_tuples(capture->shadow))
        WC_TRY(look_back_search(&look, err));
    findings->needs_seed = findings->needs_search = false;
    segments_seek(config->segments, capture->position);
    return WC_OK;
}

/* Reading then goes on with the record that needed them. */
static enum wc_status
supply_pages(struct capture *capture, struct wc_error *err)
{
    const struct capture_config *config = &capture->config;
    struct look_back look = {capture->shadow, config->segments, config->saved->node.segment_size,
                             capture->position};
    capture->findings->needs_pages = false;
    WC_TRY(look_back_for_pages(&look, capture->decoder, &capture->reach, err));
    segments_seek(config->segments, capture->position);
    return WC_OK;
}

static enum wc_status
reach_end_of_files(struct capture *capture, struct wc_error *err)
{
    uint64_t until = capture->run->until;
    if (until == UINT64_MAX || segments_passed(capture->config.segments, until))
        return WC_OK;
    return wc_fail(err, WC_MISSING,
                   "the WAL in --wal-dir ends at " LSN_FMT ", before --until " LSN_FMT,
                   LSN_ARGS(capture->position), LSN_ARGS(until));
}

/* --max-changes counts what passes --where, which is known only once the workers have seen it. */
static void
discount_filtered(struct capture *capture)
{
    uint64_t filtered = pipeline_outcome(capture->pipeline).filtered;
    capture->findings->changes -=
        WC_MIN(capture->findings->changes, filtered - capture->discounted);
    capture->discounted = filtered;
}

static enum wc_status
read_records(struct capture *capture, struct wc_error *err)
{
    struct segments *segments = capture->config.segments;
    const struct decoder_findings *findings = capture->findings;
    const uint64_t until = capture->run->until;
    uint64_t max_changes = (uint64_t)capture->run->settings->max_changes;
    max_changes =
        max_changes ? max_changes - WC_MIN(max_changes, capture->run->changes) : UINT64_MAX;
    uint64_t next_look = 0;
    uint64_t last_wait = 0;
    struct wf_record record;

    while (capture->position < until) {
        if (WC_UNLIKELY(findings->changes >= max_changes)) {
            WC_TRY(pipeline_drain(capture->pipeline, err));
            discount_filtered(capture);
            if (findings->changes >= max_changes)
                return WC_OK;
        }
        enum wc_status status = segments_next(segments, &record, err);
        if (WC_UNLIKELY(status != WC_OK)) {
            if (status != WC_AGAIN)
                return status;
            if (segments_exhausted(segments))
                return reach_end_of_files(capture, err);
            if (segments_passed(segments, until) || signals_stop_requested())
                return WC_OK;
            WC_TRY(await_wal(capture, last_wait == capture->position, err));
            last_wait = capture->position;
            next_look = capture->position + LOOK_EVERY_BYTES;
            continue;
        }
        if (record.end > until)
            return WC_OK;
        if (WC_UNLIKELY(decoder_feed(capture->decoder, &record, err) != WC_OK)) {
            capture->sound = false;
            return err->status;
        }
        if (WC_UNLIKELY(findings->needs_pages)) {
            WC_TRY(supply_pages(capture, err));
            if (signals_stop_requested())
                return WC_OK;
            continue;
        }
        capture->position = record.end;
        if (WC_UNLIKELY(findings->needs_seed || findings->needs_search)) {
            capture->sound = supply_shadow(capture, record.end, err) == WC_OK;
            if (!capture->sound)
                return err->status;
            next_look = 0; /* a signal may have cut the search short */
        }
        if (WC_UNLIKELY(record.end >= next_look)) {
            if (signals_stop_requested())
                return WC_OK;
            note_backlog(capture);
            WC_TRY(housekeep(capture, err));
            next_look = record.end + LOOK_EVERY_BYTES;
        }
    }
    return WC_OK;
}

static bool
has_failed_over(const struct capture *capture)
{
    const struct capture_config *config = &capture->config;
    return config->saves && !config->link->server.standby &&
           config->saved->node.timeline != timeline_newest(config->history);
}

/* Whatever ended the reading, the whole transactions before it are delivered. */
static enum wc_status
conclude(struct capture *capture, enum wc_status status, struct wc_error *err)
{
    struct run *run = capture->run;
    struct sink *sink = capture->config.sink;
    struct wc_error later;
    run->failed_lsn = capture->findings->failed_lsn;
    if (pipeline_drain(capture->pipeline, &later) != WC_OK) {
        *err = later;
        status = later.status;
        run->failed_lsn = pipeline_outcome(capture->pipeline).failed_lsn;
        run->failed_oid = pipeline_outcome(capture->pipeline).reload_oid;
    }
    discount_filtered(capture);
    uint64_t written_lsn = pipeline_outcome(capture->pipeline).written_lsn;
    if (written_lsn > run->delivered) {
        run->delivered = written_lsn;
        run->timeline = timeline_at(capture->config.history, written_lsn - 1);
        describe_recent(capture, run->recent_commits, sizeof run->recent_commits);
    }
    if (!sink->exactly_once)
        run->changes += capture->findings->changes;
    capture->status->read_lsn = capture->position;

    bool reached_present =
        run->until_now && !signals_stop_requested() && !run->settings->max_changes;
    if (status == WC_OK && reached_present)
        capture->status->undelivered_time = 0;
    /*
     * A file may have commits of the old timeline, while the new timeline has none yet that would
     * show the difference.
     */
    if (status == WC_OK && reached_present && has_failed_over(capture))
        WC_TRY(flush_all(capture, err));
    /* A file may have the first part of the transaction that failed. */
    if (status == WC_OK && run->saving_until_failure && sink->settle(sink, &later) != WC_OK)
        log_debug("%s", later.message);
    if (status == WC_OK) {
        WC_TRY(save_now(capture, err));
        return sink->finish && !run->saving_until_failure &&
                       !(run->catching_up && !signals_stop_requested())
                   ? sink->finish(sink, err)
                   : WC_OK;
    }
    if (!capture->sound || pipeline_failed(capture->pipeline))
        return status;
    if (save_now(capture, &later) != WC_OK)
        log_debug("could not save the progress up to the failure: %s", later.message);
    else if (sink->exactly_once)
        run->changes += capture->findings->changes;
    return status;
}

static void
reached_mark(void *context)
{
    checkpointer_reached(((struct capture *)context)->checkpointer);
}

/* A file's sink gets again the commits that it may have, and compares them with the file. */
static uint64_t
already_delivered(const struct capture_config *config)
{
    if (config->sink->claim)
        return config->run->applied;
    if (destination_is_relay(config->run->settings->destination))
        return 0; /* a broker may not have acknowledged what was written */
    return config->saves && config->sink->exactly_once ? 0 : config->run->delivered;
}

static enum wc_status
start_checkpointer(struct capture *capture, struct wc_error *err)
{
    struct link *link = capture->config.link;
    struct checkpointer_config config = {.sink = capture->config.sink,
                                         .context = capture,
                                         .output = &capture->store.node.destination};
    if (link && capture->saves) {
        capture->flushed_at_start = keeper_flushed(link->keeper);
        WC_TRY(waiting_fetch(&link->source, &capture->waiting_at_start, err));
        config.note = note_milestone;
        config.store = store_milestone;
        config.idle = store_delay;
    }
    return checkpointer_start(&config, &capture->checkpointer, err);
}

static enum wc_status
start(struct capture *capture, struct wc_error *err)
{
    const struct capture_config *config = &capture->config;
    const struct settings *settings = capture->run->settings;
    struct wc_bytes entries = wc_buf_bytes(&config->saved->catalog);
    const struct encoding *encoding;
    WC_TRY(catalog_load(entries, &capture->catalog, err));
    WC_TRY(shadow_load(capture->catalog, entries, &capture->shadow, err));
    wc_buf_free(&config->saved->catalog);
    WC_TRY(encoding_find(catalog_facts(capture->catalog)->encoding, settings->encoding, &encoding,
                         err));

    struct pipeline_config pipeline = {
        .codec = &wal_codec,
        .choice = capture->run->choice,
        .printer = shapes_printer(capture->catalog, settings),
        .encoding = encoding,
        .sink = config->sink,
        .status = capture->status,
        .jobs = (size_t)settings->jobs,
        .reached_mark = reached_mark,
        .context = capture,
    };
    WC_TRY(pipeline_start(&pipeline, &capture->pipeline, err));
    capture->decoder = decoder_new(&(struct decoder_config){
        .catalog = capture->catalog,
        .shadow = capture->shadow,
        .settings = settings,
        .spill_dir = config->spill_dir,
        .applied = capture->applied,
        .restart = capture->position,
        .pipeline = capture->pipeline,
        .choice = &capture->run->choice,
        .encoding = encoding,
        .history = config->history,
        .status = capture->status,
        .delivered = already_delivered(config),
        .skips = capture->run->skips,
        .skip_count = settings->skip_lsns.count,
        .filter = config->filter,
        .router = config->sink->router,
    });
    capture->findings = decoder_findings(capture->decoder);
    /* No record tells of a restart that turned full_page_writes off. */
    const struct server *server = config->link ? &config->link->server : NULL;
    capture->findings->needs_seed = server && !server->standby && !server->full_page_writes &&
                                    shadow_expects_images(capture->shadow);
    capture->findings->needs_search = shadow_search_is_due(capture->shadow);
    WC_TRY(supply_shadow(capture, capture->applied, err));
    return start_checkpointer(capture, err);
}

enum wc_status
capture(const struct capture_config *config, struct wc_error *err)
{
    const struct node *node = &config->saved->node;
    struct capture capture = {
        .config = *config,
        .run = config->run,
        .status = config->run->status,
        .position = node->restart,
        .applied = node->position,
        .marked_position = node->position,
        .marked_restart = node->restart,
        .marked_ms = clock_ms(),
        .saves = config->link && config->saves,
        .store = {config->link, !config->sink->exactly_once, *node},
        .sound = true,
    };
    capture.status->read_lsn = capture.status->restart_lsn = node->restart;
    capture.status->saved_lsn = node->position;
    enum wc_status status = start(&capture, err);
    if (status == WC_OK) {
        capture.status->connected = true;
        status = conclude(&capture, read_records(&capture, err), err);
        capture.status->connected = false;
    }
    pipeline_stop(capture.pipeline);
    checkpointer_stop(capture.checkpointer);
    milestone_store_release(&capture.store);
    decoder_free(capture.decoder);
    shadow_free(capture.shadow);
    catalog_free(capture.catalog);
    wc_buf_free(&capture.waiting_at_start.xids);
    return status;
}
