#include "look_back.h"

#include "base/log.h"
#include "base/signals.h"

enum { WAIT_MS = 100 };

static enum wc_status
feed_scratch(void *scratch, const struct wf_record *record, struct wc_error *err)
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

typedef enum wc_status (*feed_fn)(void *context, const struct wf_record *record,
                                  struct wc_error *err);

/* With may_stop, a signal ends it with WC_STOPPED. */
static enum wc_status
replay(const struct look_back *look, uint64_t from, bool may_stop, feed_fn feed, void *context,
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
            WC_TRY(feed(context, &record, err));
        at = record.end;
    }
    return WC_OK;
}

static enum wc_status
replay_pages(const struct look_back *look, struct shadow *scratch, uint64_t from, bool may_stop,
             struct wc_error *err)
{
    WC_TRY(replay(look, from, may_stop, feed_scratch, scratch, err));
    shadow_merge(look->shadow, scratch);
    return WC_OK;
}

static struct reach
reach_of(const struct look_back *look)
{
    return (struct reach){look->position, wc_align(look->position, look->segment_size),
                          look->segment_size, false};
}

/* The stride doubles until it reaches WAL that is gone, and then halves to find the oldest. */
static void
reach_on(struct reach *reach, bool was_there)
{
    reach->oldest_read -= was_there ? reach->stride : 0;
    reach->overshot |= !was_there;
    reach->stride = reach->overshot ? reach->stride / 2 : reach->stride * 2;
}

enum wc_status
look_back_search(const struct look_back *look, struct wc_error *err)
{
    log_info("no page image shows a catalog row that was changed before " LSN_FMT
             "; looking for it in earlier WAL",
             LSN_ARGS(look->position));
    for (struct reach reach = reach_of(look); reach.stride >= look->segment_size;) {
        enum wc_status status = WC_MISSING;
        if (reach.stride < reach.oldest_read) {
            struct shadow *scratch = shadow_new_scratch(look->shadow);
            status = replay_pages(look, scratch, reach.oldest_read - reach.stride, true, err);
            shadow_free(scratch);
        }
        if (status == WC_STOPPED || !shadow_lacks_tuples(look->shadow))
            return WC_OK;
        if (status != WC_OK && status != WC_MISSING)
            return wc_context(err, "looking for a catalog row in earlier WAL");
        reach_on(&reach, status == WC_OK);
    }
    shadow_end_search(look->shadow);
    return WC_OK;
}

static enum wc_status
feed_decoder(void *decoder, const struct wf_record *record, struct wc_error *err)
{
    return decoder_feed_pages(decoder, record, err);
}

enum wc_status
look_back_for_pages(const struct look_back *look, struct decoder *decoder, struct reach *reach,
                    struct wc_error *err)
{
    if (reach->position != look->position) {
        *reach = reach_of(look);
        log_debug("no image shows the page of a row that was changed after " LSN_FMT
                  "; looking for it in earlier WAL",
                  LSN_ARGS(look->position));
    }
    enum wc_status status = WC_MISSING;
    for (bool is_last = false; status == WC_MISSING && !is_last;) {
        /* At last the oldest WAL is read once more, for the pages that it does have. */
        is_last = reach->stride < look->segment_size;
        uint64_t stride = is_last ? 0 : reach->stride;
        decoder_forget_pages(decoder);
        if (stride < reach->oldest_read)
            status = replay(look, reach->oldest_read - stride, true, feed_decoder, decoder, err);
        if (status != WC_OK)
            decoder_forget_pages(decoder);
        reach_on(reach, status == WC_OK);
        decoder_findings(decoder)->pages_are_gone = is_last;
    }
    if (status == WC_OK || status == WC_MISSING || status == WC_STOPPED)
        return WC_OK;
    return wc_context(err, "looking for a table's page in earlier WAL");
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
