/*
 * The messages, all big-endian:
 *   w  from the server: u64 start, u64 end of WAL, i64 time, WAL
 *   k  from the server: u64 end of WAL, i64 time, u8 reply wanted
 *   r  to the server: u64 written, u64 flushed, u64 applied, i64 time, u8 reply wanted
 */
#include "replication.h"

#include <endian.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "slot.h"
#include "walfmt/buf.h"

enum { WAL_HEADER_SIZE = 25, KEEPALIVE_SIZE = 18, REPORT_SIZE = 34 };

enum wc_status
stream_open(struct stream *stream, uint32_t timeline, uint64_t lsn, struct wc_error *err)
{
    struct wc_buf command = {0};
    if (stream->slot)
        WC_TRY(slot_check_name(stream->slot, err));
    wc_buf_puts(&command, "START_REPLICATION");
    if (stream->slot)
        wc_buf_printf(&command, " SLOT \"%s\"", stream->slot);
    wc_buf_printf(&command, " PHYSICAL " LSN_FMT " TIMELINE %" PRIu32, LSN_ARGS(lsn), timeline);

    PGresult *result;
    enum wc_status status = pg_query(stream->pg, wc_buf_text(&command), NULL, &result, err);
    wc_buf_free(&command);
    /* The slot may be in use, dropped or invalidated. The next session checks which. */
    if (status != WC_OK)
        return err->status = WC_RETRY;

    stream->open = PQresultStatus(result) == PGRES_COPY_BOTH;
    stream->timeline = timeline;
    stream->received = lsn;
    PQclear(result);
    if (!stream->open)
        return wc_fail(err, WC_RETRY, "the source has left timeline %" PRIu32, timeline);
    return WC_OK;
}

enum wc_status
stream_open_logical(struct stream *stream, uint64_t lsn, const char *options, struct wc_error *err)
{
    WC_TRY(slot_check_name(stream->slot, err));
    char *command = wc_format("START_REPLICATION SLOT \"%s\" LOGICAL " LSN_FMT " (%s)",
                              stream->slot, LSN_ARGS(lsn), options);
    enum wc_status status = pg_query(stream->pg, command, NULL, NULL, err);
    free(command);
    stream->open = status == WC_OK;
    stream->logical = true;
    stream->received = lsn;
    if (status != WC_OK && strcmp(stream->pg->sqlstate, "55006") == 0)
        return err->status = WC_RETRY;
    return status;
}

void
stream_release(struct stream *stream)
{
    PQfreemem(stream->lent);
    stream->lent = NULL;
}

/* The server has stopped sending: by an error, at the timeline's end, or because we asked. */
static enum wc_status
finish(struct stream *stream, struct wc_error *err)
{
    struct pg *pg = stream->pg;
    stream->open = false;
    PGresult *result;
    enum wc_status status = pg_finish(pg, &result, err);
    bool awaits_our_end = PQresultStatus(result) == PGRES_COPY_IN;
    PQclear(result);
    if (awaits_our_end)
        status =
            PQputCopyEnd(pg->conn, NULL) > 0 ? pg_finish(pg, NULL, err) : pg_fail_lost(pg, err);
    if (status == WC_OK || stream->logical)
        return status;
    return err->status = strcmp(pg->sqlstate, "58P01") == 0 ? WC_MISSING : WC_RETRY;
}

static uint64_t
load_lsn(const uint8_t *at)
{
    return be64toh(wc_load_u64(at));
}

/* A plugin's messages are in the order of their commits, not of their own positions. */
static enum wc_status
parse_logical(struct stream *stream, struct wc_bytes bytes, struct stream_message *out,
              struct wc_error *err)
{
    if (bytes.ptr[0] != 'w' || bytes.len <= WAL_HEADER_SIZE)
        return wc_fail(err, WC_CORRUPT,
                       "malformed replication message after " LSN_FMT
                       " (type %d, %zu bytes); check "
                       "what stands between walcap and the source, and start again",
                       LSN_ARGS(stream->received), bytes.ptr[0], bytes.len);
    *out = (struct stream_message){.lsn = load_lsn(bytes.ptr + 1),
                                   .wal = wc_bytes_after(bytes, WAL_HEADER_SIZE)};
    stream->received = WC_MAX(stream->received, out->lsn);
    return WC_OK;
}

static enum wc_status
parse(struct stream *stream, struct wc_bytes bytes, struct stream_message *out,
      struct wc_error *err)
{
    const uint8_t *at = bytes.ptr;
    if (at[0] == 'k' && bytes.len >= KEEPALIVE_SIZE) {
        *out = (struct stream_message){.flushed = load_lsn(at + 1), .wants_reply = at[17] != 0};
        if (stream->logical)
            stream->received = WC_MAX(stream->received, out->flushed);
        return WC_OK;
    }
    if (stream->logical)
        return parse_logical(stream, bytes, out, err);
    if (at[0] != 'w' || bytes.len < WAL_HEADER_SIZE || load_lsn(at + 1) != stream->received)
        return wc_fail(err, WC_RETRY,
                       "the source sent something other than the WAL at " LSN_FMT
                       " (message type %d, %zu bytes)",
                       LSN_ARGS(stream->received), at[0], bytes.len);
    *out = (struct stream_message){
        .lsn = stream->received,
        .wal = wc_bytes_after(bytes, WAL_HEADER_SIZE),
        .flushed = load_lsn(at + 9),
    };
    stream->received += out->wal.len;
    return WC_OK;
}

enum wc_status
stream_next(struct stream *stream, struct stream_message *out, struct wc_error *err)
{
    stream_release(stream);
    int len = PQgetCopyData(stream->pg->conn, &stream->lent, true);
    if (len > 0)
        return parse(stream, (struct wc_bytes){(uint8_t *)stream->lent, (size_t)len}, out, err);
    if (len < -1)
        return pg_fail_lost(stream->pg, err);
    if (len == -1)
        WC_TRY(finish(stream, err));
    return WC_AGAIN;
}

static bool
queue_report(struct stream *stream, uint64_t written, uint64_t flushed, bool wants_reply)
{
    uint64_t fields[] = {htobe64(written), htobe64(flushed), 0,
                         htobe64((uint64_t)clock_pg_micros())};
    char report[REPORT_SIZE] = {'r'};
    memcpy(report + 1, fields, sizeof fields);
    report[REPORT_SIZE - 1] = (char)wants_reply;
    return PQputCopyData(stream->pg->conn, report, sizeof report) > 0;
}

/*
 * The last report always has a flush position of 0. A server that shuts down waits until a client
 * has flushed all that was sent, but with 0 it goes by the written position. And a synchronous
 * commit does not count a client that reports 0 as its standby.
 */
enum wc_status
stream_report(struct stream *stream, uint64_t restart, bool wants_reply, struct wc_error *err)
{
    bool queued = (!restart || queue_report(stream, restart, restart, false)) &&
                  queue_report(stream, stream->received, 0, wants_reply);
    return queued ? pg_flush(stream->pg, err) : pg_fail_lost(stream->pg, err);
}

enum wc_status
stream_close(struct stream *stream, struct wc_error *err)
{
    if (!stream->open)
        return WC_OK;
    if (PQputCopyEnd(stream->pg->conn, NULL) <= 0)
        return pg_fail_lost(stream->pg, err);
    WC_TRY(pg_flush(stream->pg, err));

    while (stream->open) {
        struct stream_message dropped;
        enum wc_status status = stream_next(stream, &dropped, err);
        if (status == WC_AGAIN && stream->open)
            WC_TRY(pg_await_input(stream->pg, err));
        else if (status == WC_RETRY || status == WC_FAILED)
            return status;
    }
    return WC_OK;
}
