#include "look_back.h"

#include "base/log.h"
#include "base/signals.h"

enum { WAIT_MS = 100 };

static enum wc_status
feed_pages(struct shadow *scratch, const struct wf_record *record, struct wc_error *err)
{
    bool taken;
    if (record->rmgr == WF_RM_XLOG)
        return shadow_feed(scratch, record, NULL, &taken, err);
    if (record->rmgr != WF_RM_HEAP && record->rmgr != WF_RM_HEAP2)
        return WC_OK;
    struct wf_heap heap;
    WC_TRY(wf_heap_parse(record, &heap, err));
    return shadow_feed(scratch, record, &heap, &taken, err);
}

/* With may_stop, a signal ends it with WC_STOPPED. */
static enum wc_status
replay_pages(const struct look_back *look, struct shadow *scratch, uint64_t from, bool may_stop,
             struct wc_error *err)
{
    segments_seek(look->segments, from);
    for (uint64_t at = from; at < look->position;) {
        if (may_stop && signals_stop_requested())
            return WC_STOPPED;
        struct wf_record record;
        enum wc_status status = segments_next(look->segments, &record, err);
        if (status == WC_AGAIN && segments_exhausted(look->segments))
            return wc_fail(err, WC_MISSING, "no --wal-dir has the WAL at " LSN_FMT, LSN_ARGS(at));
        if (status == WC_AGAIN && segments_passed(look->segments, look->position))
            break;
        if (status == WC_AGAIN) {
            signals_wait(WAIT_MS);
            continue;
        }
        WC_TRY(status);
        if (record.end <= look->position)
            WC_TRY(feed_pages(scratch, &record, err));
        at = record.end;
    }
    shadow_merge(look->shadow, scratch);
    return WC_OK;
}

/* The stride doubles until it reaches WAL that is gone, and then halves to find the oldest. */
enum wc_status
look_back_search(const struct look_back *look, struct wc_error *err)
{
    const uint64_t size = look->segment_size;
    uint64_t oldest_read = wc_align(look->position, size);
    bool overshot = false;
    log_info("no page image shows a catalog row that was changed before " LSN_FMT
             "; looking for it in earlier WAL",
             LSN_ARGS(look->position));
    for (uint64_t stride = size; stride >= size; stride = overshot ? stride / 2 : stride * 2) {
        enum wc_status status = WC_MISSING;
        if (stride < oldest_read) {
            struct shadow *scratch = shadow_new_scratch(look->shadow);
            status = replay_pages(look, scratch, oldest_read - stride, true, err);
            shadow_free(scratch);
        }
        if (status == WC_STOPPED || !shadow_lacks_tuples(look->shadow))
            return WC_OK;
        if (status != WC_OK && status != WC_MISSING)
            return wc_context(err, "looking for a catalog row in earlier WAL");
        oldest_read -= status == WC_OK ? stride : 0;
        overshot |= status == WC_MISSING;
    }
    shadow_end_search(look->shadow);
    return WC_OK;
}

enum wc_status
look_back_seed(const struct look_back *look, const struct link *link, struct wc_error *err)
{
    if (!link) {
        log_warning("full_page_writes was turned off at " LSN_FMT "; without a server, a change of "
                    "the catalog after that may stop decoding",
                    LSN_ARGS(look->position));
        return WC_OK;
    }
    /* The checkpointer's thread is using the link's own connection. */
    struct pg source = {0};
    struct shadow *scratch = shadow_new_scratch(look->shadow);
    uint64_t redo = 0;
    enum wc_status status =
        pg_connect(&source, "source", link->settings->source, link->settings->timeout_ms, err);
    if (status == WC_OK)
        status = shadow_seed(scratch, &source, &link->server, &redo, err);
    pg_close(&source);
    if (status == WC_OK)
        status = replay_pages(look, scratch, redo, false, err);
    shadow_free(scratch);
    /* A checkpoint that has removed that WAL since has brought the files up to date. */
    return status == WC_MISSING ? err->status = WC_RETRY : status;
}
