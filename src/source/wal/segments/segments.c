#include "segments.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/signals.h"
#include "restore.h"
#include "wal_dirs.h"
#include "walfmt/buf.h"
#include "walfmt/crc.h"

/* Large enough to make system calls rare, small enough to stay in the processor's cache. */
enum { WINDOW_SIZE = 256 * 1024, ARRIVAL_CHECK_MS = 20 };
enum { RECORD_CRC_AT = 20 };

/* The kinds of transaction record up to ABORT_PREPARED all have a timestamp. */
enum { XACT_KIND_MASK = 0x70, XACT_ABORT_PREPARED = 0x40 };

struct segments {
    struct segments_config config;
    struct wf_reader *reader;
    struct wal_dirs *dirs;
    struct wc_buf window;

    struct restore *restore;          /* NULL without --restore-command */
    struct string_list searched_dirs; /* those of config, and then that of restore; all borrowed */
    struct segments_config searched;  /* config with those */
    struct wc_error refusal;          /* the command's last, of a segment that was wanted */

    uint64_t next;            /* the end of the last record given */
    uint64_t need;            /* how far the reader last asked for */
    uint64_t furthest;        /* the end of all that was ever read */
    bool window_failed;       /* so the reader's failure is not one that it found in the bytes */
    uint64_t spooled_segment; /* the one that is being read from the spool, or 0 */
    uint64_t reread_at;       /* the need at which a fault was last given a second look */
    struct witness witness;
    bool exhausted;
    bool warned;
};

static struct position_text
name_of(const struct segments *segments, uint64_t lsn)
{
    uint32_t size = segments->config.cluster.segment_size;
    return segment_name(timeline_of_segment(segments->config.history, lsn, size), lsn, size);
}

static enum wc_status
fail_damaged(struct wc_error *err)
{
    err->status = WC_CORRUPT;
    return wc_remedy(err, "put a sound copy of the segment in its place, or in a directory given "
                          "as the first --wal-dir");
}

/* Whether bytes start with a record that is whole and sound but for its length. */
static bool
has_wrong_length(struct wc_bytes bytes)
{
    uint8_t header[WF_RECORD_HEADER_SIZE];
    if (bytes.len < sizeof header)
        return false;
    memcpy(header, bytes.ptr, sizeof header);
    uint32_t body_crc = 0;
    for (uint32_t len = sizeof header + 1; len <= bytes.len; len++) {
        body_crc = wf_crc(body_crc, (struct wc_bytes){bytes.ptr + len - 1, 1});
        memcpy(header, &len, sizeof len);
        if (wf_crc(body_crc, (struct wc_bytes){header, RECORD_CRC_AT}) ==
            wc_load_u32(header + RECORD_CRC_AT))
            return true;
    }
    return false;
}

/* A damaged length on the last page makes its record look like one whose rest is not written. */
static enum wc_status
check_last_record(struct segments *segments, uint64_t end, struct wc_error *err)
{
    uint32_t segment_size = segments->config.cluster.segment_size;
    uint64_t page = end - WF_PAGE_SIZE;
    uint64_t lsn = segments->next;
    if (lsn == page)
        lsn += page % segment_size ? WF_PAGE_HEADER_SIZE : WF_LONG_HEADER_SIZE;
    if (lsn < page || lsn >= end)
        return WC_OK;

    struct spool_request request = {page, end, end, segments->window.ptr, 0};
    enum lack lack;
    if (wal_dirs_read(segments->dirs, &request, &lack, err) != WC_OK ||
        !has_wrong_length((struct wc_bytes){request.into + (lsn - page), end - lsn}))
        return WC_OK;
    wc_fail(err, WC_CORRUPT, "record at " LSN_FMT ": its length is damaged", LSN_ARGS(lsn));
    wal_dirs_blame(segments->dirs, (struct wf_fault){lsn, false}, err);
    return fail_damaged(err);
}

/* As restore_segment, for the segment of lsn. The directories then have it. */
static enum wc_status
ask_archive(struct segments *segments, uint64_t lsn, struct wc_error *err)
{
    const struct segments_config *config = &segments->config;
    enum wc_status status = restore_segment(segments->restore, &config->cluster, config->history,
                                            lsn - lsn % config->cluster.segment_size, err);
    if (status == WC_OK) {
        segments->searched_dirs.items[config->dirs->count] = restore_dir(segments->restore);
        segments->searched_dirs.count = config->dirs->count + 1;
    }
    /* Nothing else will wake the caller when the command has ended. */
    if (status == WC_AGAIN)
        signals_wake();
    return status;
}

/* As wal_dirs_find_later. An archive cannot be listed, so it is asked for the next segment only. */
static enum wc_status
find_later(struct segments *segments, uint64_t page, struct position_text *name,
           struct wc_error *err)
{
    enum wc_status status = wal_dirs_find_later(&segments->config, page, name, err);
    if (status != WC_MISSING || !segments->restore)
        return status;
    uint64_t next = page + segments->config.cluster.segment_size;
    *name = name_of(segments, next);
    return ask_archive(segments, next, err);
}

static enum wc_status
fail_absent(const struct segments *segments, uint64_t page, struct wc_error *err)
{
    return wc_fail(err, WC_MISSING, "WAL segment %s is %s", name_of(segments, page).text,
                   segments->config.dirs->count > 0 ? "in no --wal-dir" : "not in the archive");
}

/* Without a server, only what lies beyond can tell a gap from the end. */
static enum wc_status
judge_end(struct segments *segments, uint64_t page, enum lack lack, struct wc_error *err)
{
    /* The archive cannot end before WAL that was read, and a wrong command gives none at all. */
    if (segments->restore && lack == LACK_NO_FILE &&
        (page < segments->furthest || segments->furthest == 0))
        return fail_absent(segments, page, err);

    struct position_text later;
    struct wc_error failure = {0};
    enum wc_status found = find_later(segments, page, &later, &failure);
    if (found != WC_OK && found != WC_MISSING) {
        *err = failure;
        return found;
    }

    if (lack == LACK_NO_FILE && (found == WC_OK || page % segments->config.cluster.segment_size))
        return fail_absent(segments, page, err);
    if (found == WC_OK) {
        wc_remedy(err, "the WAL does not end there, as segment %s follows", later.text);
        return fail_damaged(err);
    }
    WC_TRY(check_last_record(segments, page, err));
    segments->exhausted = true;
    wal_dirs_forget(segments->dirs);
    return WC_AGAIN;
}

static void
warn_of_streaming(struct segments *segments, uint64_t page, enum lack lack,
                  const struct wc_error *why)
{
    if (segments->warned || segments->config.dirs->count == 0)
        return;
    segments->warned = true;
    if (lack == LACK_NO_FILE)
        log_warning("segment %s is in no --wal-dir; what they lack is streamed from the source",
                    name_of(segments, page).text);
    else
        log_warning("%s; what --wal-dir lacks is streamed from the source", why->message);
}

/* From the directories, or else the server. Without one, WC_MISSING is left for judge_end. */
static enum wc_status
fetch_at_hand(struct segments *segments, struct spool_request *request, enum lack *lack,
              struct wc_error *err)
{
    struct keeper *keeper = segments->config.keeper;
    uint64_t page = request->lsn;
    uint64_t segment = page - page % segments->config.cluster.segment_size;
    if (segments->spooled_segment == segment) {
        enum wc_status status = keeper_read(keeper, request, err);
        /* A segment that the server has just removed may have just arrived in the archive. */
        if (status != WC_MISSING)
            return status;
    }

    enum wc_status status = wal_dirs_read(segments->dirs, request, lack, err);
    if (status == WC_OK && segments->spooled_segment) {
        segments->spooled_segment = 0;
        keeper_discard(keeper);
    }
    if (status != WC_AGAIN)
        return status == WC_OK || status == WC_FAILED ? status : fail_damaged(err);

    if (*lack == LACK_ARRIVING) {
        /* Nothing else will wake the caller when the file has grown. */
        signals_sleep(ARRIVAL_CHECK_MS);
        signals_wake();
        return WC_AGAIN;
    }
    if (*lack == LACK_DAMAGED)
        return fail_damaged(err);
    if (!keeper)
        return WC_MISSING;

    struct wc_error why = *err;
    segments->spooled_segment = segment;
    status = keeper_read(keeper, request, err);
    if (status != WC_MISSING)
        warn_of_streaming(segments, page, *lack, &why);
    else if (*lack != LACK_NO_FILE)
        wc_context(err, "%s", why.message);
    else if (segments->config.dirs->count > 0)
        wc_remedy(err, "it is in no --wal-dir either");
    return status;
}

static enum wc_status
fetch(struct segments *segments, struct spool_request *request, struct wc_error *err)
{
    enum lack lack = LACK_NO_FILE;
    enum wc_status status = fetch_at_hand(segments, request, &lack, err);
    struct wc_error refusal = {0};
    if (status == WC_MISSING && segments->restore) {
        status = ask_archive(segments, request->lsn, &refusal);
        if (status == WC_OK)
            status = fetch_at_hand(segments, request, &lack, err);
        else if (status != WC_MISSING)
            *err = refusal;
    }
    if (status == WC_MISSING && !segments->config.keeper)
        status = judge_end(segments, request->lsn, lack, err);
    if (refusal.status != WC_MISSING)
        return status;

    segments->refusal = refusal;
    /* A command that cannot reach its archive exits just as it does at the archive's end. */
    if (segments->exhausted)
        log_info("taking the archive to end here: %s", refusal.message);
    return status == WC_MISSING ? wc_remedy(err, "%s", refusal.message) : status;
}

static enum wc_status
lend_window(void *context, uint64_t page, uint64_t need, struct wf_window *out,
            struct wc_error *err)
{
    struct segments *segments = context;
    const struct keeper *keeper = segments->config.keeper;
    uint64_t flushed = keeper ? keeper_flushed(keeper) : UINT64_MAX;
    segments->need = need;
    segments->exhausted = false;
    if (need > flushed)
        return WC_AGAIN;

    uint64_t segment_end = (page | (segments->config.cluster.segment_size - 1)) + 1;
    struct spool_request request = {
        .lsn = page,
        .need = need,
        .limit = WC_MIN(WC_MIN(page + WINDOW_SIZE, segment_end), flushed),
        .into = segments->window.ptr,
    };
    enum wc_status status = fetch(segments, &request, err);
    segments->window_failed = status != WC_OK && status != WC_AGAIN;
    WC_TRY(status);
    segments->furthest = WC_MAX(segments->furthest, request.end);
    *out = (struct wf_window){request.into, page, request.end};
    return WC_OK;
}

struct segments *
segments_new(const struct segments_config *config)
{
    struct segments *segments = wc_alloc(sizeof *segments);
    segments->config = *config;
    segments->reader = wf_reader_new(&segments->config.cluster, lend_window, segments);
    if (config->restore_command)
        segments->restore = restore_new(config->restore_command, config->work_dir);

    struct string_list *dirs = &segments->searched_dirs;
    dirs->items = wc_alloc((config->dirs->count + 1) * sizeof *dirs->items);
    for (; dirs->count < config->dirs->count; dirs->count++)
        dirs->items[dirs->count] = config->dirs->items[dirs->count];
    segments->searched = *config;
    segments->searched.dirs = dirs;
    segments->dirs = wal_dirs_new(&segments->searched);
    wc_buf_reserve(&segments->window, WINDOW_SIZE);
    return segments;
}

void
segments_free(struct segments *segments)
{
    if (!segments)
        return;
    wf_reader_free(segments->reader);
    wal_dirs_free(segments->dirs);
    restore_free(segments->restore);
    free(segments->searched_dirs.items);
    wc_buf_free(&segments->window);
    free(segments);
}

void
segments_seek(struct segments *segments, uint64_t lsn)
{
    wf_reader_seek(segments->reader, lsn);
    wal_dirs_forget(segments->dirs);
    if (segments->restore)
        restore_forget_missing(segments->restore);
    segments->next = lsn;
    segments->need = lsn;
    segments->exhausted = false;
}

/* Takes a result of the reader, and skips files whose WAL just ends early. */
static enum wc_status
settle(struct segments *segments, enum wc_status status, struct wf_record *out,
       struct wc_error *err)
{
    while ((status == WC_CORRUPT || status == WC_UNSUPPORTED) && !segments->window_failed) {
        struct wf_fault fault = wf_reader_fault(segments->reader);
        if (segments->spooled_segment) {
            wc_context(err, "the source's %s, offset %" PRIu64, name_of(segments, fault.lsn).text,
                       fault.lsn % segments->config.cluster.segment_size);
            /* The spool is fetched again, in case the damage is only in our copy of the WAL. */
            keeper_discard(segments->config.keeper);
            return fail_damaged(err);
        }
        if (!wal_dirs_blame(segments->dirs, fault, err))
            return fail_damaged(err);
        status = wf_reader_next(segments->reader, out, err);
    }
    return status;
}

__attribute__((cold, noinline)) static enum wc_status
recover(struct segments *segments, enum wc_status status, struct wf_record *out,
        struct wc_error *err)
{
    status = settle(segments, status, out, err);
    /* A file may have been written or recycled while we read it. */
    if (status == WC_CORRUPT && segments->reread_at != segments->need) {
        segments->reread_at = segments->need;
        wal_dirs_forget(segments->dirs);
        status = settle(segments, wf_reader_next(segments->reader, out, err), out, err);
    }
    if (status == WC_AGAIN && segments->config.keeper)
        WC_TRY(keeper_check(segments->config.keeper, err));
    return status;
}

enum wc_status
segments_next(struct segments *segments, struct wf_record *out, struct wc_error *err)
{
    enum wc_status status = wf_reader_next(segments->reader, out, err);
    if (WC_UNLIKELY(status != WC_OK))
        WC_TRY(recover(segments, status, out, err));
    segments->next = out->end;
    if (out->rmgr == WF_RM_XACT && (out->info & XACT_KIND_MASK) <= XACT_ABORT_PREPARED &&
        out->lsn > segments->witness.lsn)
        segments->witness = witness_of(out, segments->config.history);
    return WC_OK;
}

struct witness
witness_of(const struct wf_record *record, const struct timelines *history)
{
    return (struct witness){record->lsn, record->end, timeline_at(history, record->lsn),
                            wf_crc(0, record->main)};
}

struct witness
segments_witness(const struct segments *segments)
{
    return segments->witness;
}

bool
segments_exhausted(const struct segments *segments)
{
    return segments->exhausted;
}

bool
segments_passed(const struct segments *segments, uint64_t lsn)
{
    return segments->need > lsn;
}

const char *
segments_refusal(const struct segments *segments)
{
    return segments->refusal.status == WC_MISSING ? segments->refusal.message : NULL;
}

bool
segments_has_restored(const struct segments *segments)
{
    return segments->searched_dirs.count > segments->config.dirs->count;
}
