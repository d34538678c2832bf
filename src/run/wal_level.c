#include "wal_level.h"

#include "walcap/commands.h"
#include "walcap/decoder.h"
#include "walcap/signals.h"
#include "walfmt/level.h"

/* So that a start and a preflight stay quick. The run itself checks whatever lies beyond. */
enum { RECENT_SEGMENTS = 4, BACKLOG_BYTES = 1 << 30, WAIT_MS = 100 };

struct scan {
    enum wf_level last;
    uint64_t first_lower; /* 0 for none */
};

/* Reads the records between two positions, as far as the server still has them. */
static enum wc_status
scan_wal(struct link *link, uint64_t from, uint64_t until, struct scan *out, struct wc_error *err)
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
            out->last = level;
        if (level == WF_LEVEL_LOWER && out->first_lower == 0)
            out->first_lower = record.lsn;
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
        struct scan scan = {0};
        WC_TRY(scan_wal(link, from, until, &scan, err));
        server->wal_level_unknown = scan.last == WF_LEVEL_UNKNOWN;
        server->wal_level_logical = scan.last != WF_LEVEL_LOWER;
        until = from;
    }
    return server_check_wal_level(server, err);
}

static enum wc_status
probe(struct link *link, const struct node *node, struct wc_error *err)
{
    WC_TRY(link_connect(link, err));
    WC_TRY(link_claim_work_dir(link, err));
    WC_TRY(link_start_wal(link, NULL, err));
    WC_TRY(wal_level_learn(link, err));
    if (!node)
        return WC_OK;
    struct scan scan = {0};
    uint64_t from = WC_MIN(node->position, timeline_end(&link->history, node->timeline));
    WC_TRY(scan_wal(link, from, WC_MIN(link->identity.flushed, from + BACKLOG_BYTES), &scan, err));
    return scan.first_lower ? decoder_fail_wal_level(scan.first_lower, node->id, err) : WC_OK;
}

enum wc_status
wal_level_probe(const struct settings *settings, const struct node *node, struct server *server,
                struct wc_error *err)
{
    /* As a peek, it needs no slot, and has a work directory of its own. */
    struct settings peek = *settings;
    peek.peek = true;
    peek.state = NULL;
    peek.wal_dirs = (struct string_list){0};
    struct stale_backends stale = {0};
    struct link link = {.settings = &peek, .stale = &stale};
    struct wc_error failure;
    enum wc_status status = probe(&link, node, &failure);
    if (link.segments) {
        server->wal_level_unknown = link.server.wal_level_unknown;
        *err = failure;
    }
    /* What keeps it from reading the WAL at all is for other checks to name. */
    status = link.segments ? status : WC_OK;
    link_close(&link);
    return status;
}
