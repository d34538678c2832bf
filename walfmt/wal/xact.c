#include "walfmt/xact.h"

enum {
    OP_COMMIT = 0x00,
    OP_PREPARE = 0x10,
    OP_ABORT = 0x20,
    OP_COMMIT_PREPARED = 0x30,
    OP_ABORT_PREPARED = 0x40,
    OP_MASK = 0x70,
    HAS_XINFO = 0x80,
};
enum {
    HAS_DATABASE = 0x001,
    HAS_SUBXIDS = 0x002,
    HAS_FILES = 0x004,
    HAS_INVALIDATIONS = 0x008,
    HAS_PREPARED_XID = 0x010,
    HAS_ORIGIN = 0x020,
    HAS_STATS = 0x100,
};
enum { INVALIDATION_SIZE = 16, ORIGIN_SIZE = 16 };

struct cursor {
    const struct wf_record *record;
    size_t at;
    struct wc_error *err;
};

static inline enum wc_status
take(struct cursor *cursor, size_t size, const uint8_t **out)
{
    WC_TRY(wf_record_need(cursor->record, "transaction record", cursor->at + size, cursor->err));
    *out = cursor->record->main.ptr + cursor->at;
    cursor->at += size;
    return WC_OK;
}

/* An i32 count, then that many items. */
static enum wc_status
take_list(struct cursor *cursor, size_t item_size, struct wc_bytes *out)
{
    const uint8_t *count = NULL;
    WC_TRY(take(cursor, 4, &count));
    out->len = wc_load_u32(count) * item_size;
    return take(cursor, out->len, &out->ptr);
}

/* The prepared xid lies behind lists that nothing here needs. */
static enum wc_status
parse_prepared_xid(struct cursor *cursor, uint32_t xinfo, struct wf_xact *out)
{
    struct wc_bytes skipped;
    if (xinfo & HAS_FILES)
        WC_TRY(take_list(cursor, WF_FILE_SIZE, &skipped));
    if (xinfo & HAS_STATS)
        WC_TRY(take_list(cursor, cursor->record->version->stats_item_size, &skipped));
    if (xinfo & HAS_INVALIDATIONS)
        WC_TRY(take_list(cursor, INVALIDATION_SIZE, &skipped));
    if (!(xinfo & HAS_PREPARED_XID))
        return wc_fail(cursor->err, WC_CORRUPT,
                       "transaction record at " LSN_FMT ": it names no prepared transaction",
                       LSN_ARGS(cursor->record->lsn));
    const uint8_t *at = NULL;
    WC_TRY(take(cursor, 4, &at));
    out->xid = wc_load_u32(at);
    return WC_OK;
}

static enum wc_status
parse_end(struct cursor *cursor, struct wf_xact *out)
{
    bool has_xinfo = cursor->record->info & HAS_XINFO;
    const uint8_t *at = NULL;
    WC_TRY(take(cursor, has_xinfo ? 12 : 8, &at));
    out->time = out->origin_time = (int64_t)wc_load_u64(at);
    uint32_t xinfo = has_xinfo ? wc_load_u32(at + 8) : 0;
    if (xinfo & HAS_DATABASE) {
        WC_TRY(take(cursor, 8, &at));
        out->database = wc_load_u32(at);
    }
    if (xinfo & HAS_SUBXIDS)
        WC_TRY(take_list(cursor, 4, &out->subxids));
    if (out->was_prepared)
        WC_TRY(parse_prepared_xid(cursor, xinfo, out));
    if (xinfo & HAS_ORIGIN) {
        /* Its LSN and time end the record, whatever else lies before them. */
        struct wc_bytes data = cursor->record->main;
        WC_TRY(take(cursor, ORIGIN_SIZE, &at));
        out->origin_time = (int64_t)wc_load_u64(data.ptr + data.len - sizeof(int64_t));
    }
    return WC_OK;
}

static enum wc_status
parse_prepare(struct cursor *cursor, struct wf_xact *out)
{
    const struct wf_version *version = cursor->record->version;
    const uint8_t *header = NULL;
    WC_TRY(take(cursor, version->prepare_header_size, &header));
    out->xid = wc_load_u32(header + 8);
    out->database = wc_load_u32(header + 12);
    out->subxids.len = (size_t)wc_load_u32(header + 28) * 4;
    if (version->prepare_gid_length_offset)
        cursor->at += wc_align(wc_load_u16(header + version->prepare_gid_length_offset), 8);
    return take(cursor, out->subxids.len, &out->subxids.ptr);
}

enum wc_status
wf_xact_parse(const struct wf_record *record, struct wf_xact *out, struct wc_error *err)
{
    struct cursor cursor = {record, 0, err};
    unsigned opcode = record->info & OP_MASK;
    *out = (struct wf_xact){
        .xid = record->xid,
        .was_prepared = opcode == OP_COMMIT_PREPARED || opcode == OP_ABORT_PREPARED,
    };
    switch (opcode) {
    case OP_COMMIT:
    case OP_COMMIT_PREPARED:
        out->op = WF_XACT_COMMIT;
        return parse_end(&cursor, out);
    case OP_ABORT:
    case OP_ABORT_PREPARED:
        out->op = WF_XACT_ABORT;
        return parse_end(&cursor, out);
    case OP_PREPARE:
        out->op = WF_XACT_PREPARE;
        return parse_prepare(&cursor, out);
    default:
        return WC_OK;
    }
}
