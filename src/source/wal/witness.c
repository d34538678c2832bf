#include "witness.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/signals.h"
#include "node.h"
#include "state/position_table.h"

enum { WAIT_MS = 1000 };

enum wc_status
witness_is_in_doubt(struct link *link, const struct node *node, bool *in_doubt,
                    struct wc_error *err)
{
    struct slot slot = {0};
    enum wc_status status = slot_read(&link->source, &link->server, node->slot, &slot, err);
    /*
     * A slot that is where the node left it shows that the server is the same, except on a standby.
     */
    bool is_kept = node->witness.lsn / node->segment_size >= node->restart / node->segment_size;
    *in_doubt = slot.restart_lsn != node->restart || (node->timeline > 1 && is_kept);
    return status == WC_MISSING ? WC_OK : status;
}

/* WC_CORRUPT if no record starts at lsn and ends by limit, and WC_MISSING if the WAL is gone. */
static enum wc_status
read_witness(struct link *link, uint64_t lsn, uint64_t limit, struct witness *out,
             struct wc_error *err)
{
    struct wf_record record;
    enum wc_status status;
    segments_seek(link->segments, lsn);
    while ((status = segments_next(link->segments, &record, err)) == WC_AGAIN) {
        if (segments_passed(link->segments, limit))
            return wc_fail(err, WC_CORRUPT, "no record ends by " LSN_FMT, LSN_ARGS(limit));
        if (signals_stop_requested())
            return wc_fail(err, WC_RETRY, "stopped while waiting for the WAL at " LSN_FMT,
                           LSN_ARGS(lsn));
        signals_wait(WAIT_MS);
    }
    if (status == WC_OK)
        *out = witness_of(&record, &link->history);
    return status;
}

static enum wc_status
refuse(const struct link *link, uint32_t timeline, uint64_t lsn, const char *who,
       struct wc_error *err)
{
    wc_fail(err, WC_FAILED,
            "at " LSN_FMT " the source's timeline %" PRIu32 " is not the one that the %s has "
            "followed, as after the promotion of two standbys or a restore from a backup",
            LSN_ARGS(lsn), timeline, who);
    return node_offer_reset(link->settings->node,
                            "point --source and --wal-dir at the right server, or ", err);
}

enum wc_status
witness_check(struct link *link, struct witness witness, uint64_t until, struct wc_error *err)
{
    /* A witness past the end of its timeline is left to the check of the history. */
    if (witness.lsn == 0 || witness.lsn >= timeline_end(&link->history, witness.timeline))
        return WC_OK;
    bool is_there = witness.end <= keeper_flushed(link->keeper);
    if (!is_there && link->server.standby && until < witness.end)
        return WC_OK;

    /*
     * The record was flushed before the node read it, so a primary that lacks it will never get it.
     */
    struct witness found = {0};
    enum wc_status status = is_there || link->server.standby
                                ? read_witness(link, witness.lsn, witness.end, &found, err)
                                : WC_CORRUPT;
    if (status == WC_MISSING || (found.lsn == witness.lsn && found.crc == witness.crc))
        return WC_OK;
    if (status != WC_OK && status != WC_CORRUPT && status != WC_UNSUPPORTED)
        return status;
    return refuse(link, witness.timeline, witness.lsn, "node", err);
}

static enum wc_status
check_promotion(struct link *link, struct db *target, struct witness first, bool has_applied,
                struct wc_error *err)
{
    int64_t node = link->settings->node;
    char part[32];
    char text[48];
    snprintf(part, sizeof part, "timeline %" PRIu32, first.timeline);
    snprintf(text, sizeof text, LSN_FMT " %08" PRIX32, LSN_ARGS(first.lsn), first.crc);

    struct sink_position stored;
    enum wc_status status = position_table_read(target, node, part, &stored, err);
    bool is_same = strcmp(wc_buf_text(&stored.cursor), text) == 0;
    wc_buf_free(&stored.cursor);
    if (is_same || (status != WC_OK && status != WC_MISSING))
        return status;
    if (status == WC_OK && has_applied)
        return refuse(link, first.timeline, first.lsn, "target", err);
    return position_table_note(target, node, part, text, err);
}

enum wc_status
witness_check_target(struct link *link, struct db *target, const struct node *node,
                     uint32_t applied_timeline, struct wc_error *err)
{
    const struct timelines *history = &link->history;
    for (size_t i = 1; i < history->count; i++) {
        uint32_t timeline = history->items[i].id;
        uint64_t begin = history->items[i - 1].end;
        if (begin < node->position || begin == history->items[i].end)
            continue;
        /* WAL that cannot be read stops the run when the reader gets there, with its own remedy. */
        struct witness first;
        enum wc_status status = read_witness(link, begin, UINT64_MAX, &first, err);
        if (status == WC_OK)
            WC_TRY(check_promotion(link, target, first, applied_timeline >= timeline, err));
        else if (status == WC_RETRY)
            return status;
    }
    return WC_OK;
}
