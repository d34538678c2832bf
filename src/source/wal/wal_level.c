#include "wal_level.h"

#include "base/signals.h"
#include "commands.h"
#include "walfmt/level.h"

/*
 * The search is limited, so that a start and a preflight stay quick. The run checks all later WAL.
 */
enum { RECENT_SEGMENTS = 4, WAIT_MS = 100 };

/* Sets *last to the last level that a record between two positions shows, if any does. */
static enum wc_status
scan_wal(struct link *link, uint64_t from, uint64_t until, enum wf_level *last,
         struct wc_error *err)
{
    segments_seek(link->segments, from);
    for (uint64_t at = from; at < until && !signals_stop_requested();) {
        struct wf_record record;
        enum wc_status status = segments_next(link->segments, &record, err);
        if (status == WC_MISSING || (status == WC_AGAIN && segments_passed(link->segments, until)))
            break;
        if (status == WC_AGAIN) {
            signals_wait(WAIT_MS);
            continue;
        }
        WC_TRY(status);
        enum wf_level level = wf_record_level(&record);
        if (level != WF_LEVEL_UNKNOWN)
            *last = level;
        at = record.end;
    }
    return WC_OK;
}

enum wc_status
wal_level_learn(struct link *link, struct wc_error *err)
{
    struct server *server = &link->server;
    const uint64_t size = server->segment_size;
    uint64_t until = link->identity.flushed;
    for (int i = 0; i < RECENT_SEGMENTS && server->wal_level_unknown && until > size; i++) {
        uint64_t from = (until - 1) / size * size;
        enum wf_level level = WF_LEVEL_UNKNOWN;
        WC_TRY(scan_wal(link, from, until, &level, err));
        server->wal_level_unknown = level == WF_LEVEL_UNKNOWN;
        server->wal_level_logical = level != WF_LEVEL_LOWER;
        until = from;
    }
    return server_check_wal_level(server, err);
}

static enum wc_status
probe(struct link *link, struct wc_error *err)
{
    WC_TRY(link_connect(link, err));
    WC_TRY(link_claim_work_dir(link, err));
    WC_TRY(link_start_wal(link, NULL, err));
    return wal_level_learn(link, err);
}

enum wc_status
wal_level_probe(const struct settings *settings, struct server *server, struct wc_error *err)
{
    /* As a peek, it needs no slot, and has a work directory of its own. */
    struct settings peek = *settings;
    peek.peek = true;
    peek.state = NULL;
    peek.wal_dirs = (struct string_list){0};
    struct stale_backends stale = {0};
    struct link link = {.settings = &peek, .stale = &stale};
    struct wc_error failure;
    enum wc_status status = probe(&link, &failure);
    if (link.segments) {
        server->wal_level_unknown = link.server.wal_level_unknown;
        *err = failure;
    }
    /* Other checks report why the WAL cannot be read at all. */
    status = link.segments ? status : WC_OK;
    link_close(&link);
    return status;
}
