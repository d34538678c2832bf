#include "walfmt/control.h"

#define KIND(rmgr, info) ((rmgr) << 8 | (info))

enum {
    CHECKPOINT_SHUTDOWN = KIND(WF_RM_XLOG, 0x00),
    CHECKPOINT_ONLINE = KIND(WF_RM_XLOG, 0x10),
    PARAMETER_CHANGE = KIND(WF_RM_XLOG, 0x60),
    FPW_CHANGE = KIND(WF_RM_XLOG, 0x80),
    END_OF_RECOVERY = KIND(WF_RM_XLOG, 0x90),
    SMGR_CREATE = KIND(WF_RM_SMGR, 0x10),
    SMGR_TRUNCATE = KIND(WF_RM_SMGR, 0x20),
    RELMAP_UPDATE = KIND(WF_RM_RELMAP, 0x00),
    RUNNING_XACTS = KIND(WF_RM_STANDBY, 0x10),
    LOGICAL_MESSAGE = KIND(WF_RM_MESSAGE, 0x00),
};

/* u64 redo, u8 full_page_writes @16, further on the u32 next xid, and Unix time 24 from the end. */
static enum wc_status
parse_checkpoint(const struct wf_record *record, struct wf_control *out, struct wc_error *err)
{
    size_t next_xid_at = record->version->next_xid_offset;
    WC_TRY(wf_record_need(record, "checkpoint", next_xid_at + 4, err));
    out->op = WF_CHECKPOINT;
    out->checkpoint.redo = wc_load_u64(record->main.ptr);
    int64_t seconds = (int64_t)(wc_load_u64(record->main.ptr + record->main.len - 24) & UINT32_MAX);
    out->checkpoint.time = (seconds - 946684800) * 1000000;
    out->checkpoint.full_page_writes = record->main.ptr[16];
    out->checkpoint.next_xid = wc_load_u32(record->main.ptr + next_xid_at);
    out->checkpoint.shutdown = KIND(record->rmgr, record->info & 0xF0) == CHECKPOINT_SHUTDOWN;
    return WC_OK;
}

/* u32 database, tablespace, size, magic and count, then the pairs. */
static enum wc_status
parse_map(const struct wf_record *record, struct wf_control *out, struct wc_error *err)
{
    enum { PAIRS_AT = 20 };
    WC_TRY(wf_record_need(record, "relation map", PAIRS_AT, err));
    size_t size = (size_t)wc_load_u32(record->main.ptr + 16) * 8;
    WC_TRY(wf_record_need(record, "relation map", PAIRS_AT + size, err));
    out->op = WF_RELATION_MAP;
    out->map.database = wc_load_u32(record->main.ptr);
    out->map.pairs = (struct wc_bytes){record->main.ptr + PAIRS_AT, size};
    return WC_OK;
}

/* u32 database, u8 transactional, u64 prefix size @8, u64 content size @16, prefix, content. */
static enum wc_status
parse_message(const struct wf_record *record, struct wf_control *out, struct wc_error *err)
{
    enum { PREFIX_AT = 24 };
    WC_TRY(wf_record_need(record, "logical message", PREFIX_AT, err));
    struct wc_bytes rest = wc_bytes_after(record->main, PREFIX_AT);
    uint64_t prefix_size = wc_load_u64(record->main.ptr + 8);
    uint64_t content_size = wc_load_u64(record->main.ptr + 16);
    if (prefix_size == 0 || prefix_size > rest.len || content_size != rest.len - prefix_size)
        return wc_fail(err, WC_CORRUPT,
                       "logical message at " LSN_FMT ": its parts do not add up to its length",
                       LSN_ARGS(record->lsn));
    out->op = WF_MESSAGE;
    out->message.database = wc_load_u32(record->main.ptr);
    out->message.transactional = record->main.ptr[4];
    out->message.prefix = (struct wc_bytes){rest.ptr, prefix_size - 1};
    out->message.content = wc_bytes_after(rest, prefix_size);
    return WC_OK;
}

/* u32 blocks left, the file, and from 9.6 a u32 of the forks that were cut. */
static enum wc_status
parse_truncation(const struct wf_record *record, struct wf_control *out, struct wc_error *err)
{
    enum { FORKS_AT = 4 + WF_FILE_SIZE, MAIN_FORK = 1 };
    WC_TRY(wf_record_need(record, "file truncation", FORKS_AT, err));
    const uint8_t *data = record->main.ptr;
    bool cuts_rows = record->main.len == FORKS_AT || data[FORKS_AT] & MAIN_FORK;
    out->op = cuts_rows && wc_load_u32(data) == 0 ? WF_FILE_EMPTIED : WF_CONTROL_OTHER;
    out->file = wf_file_load(data + 4);
    return WC_OK;
}

enum wc_status
wf_control_parse(const struct wf_record *record, struct wf_control *out, struct wc_error *err)
{
    const struct wf_version *version = record->version;
    const uint8_t *data = record->main.ptr;
    out->op = WF_CONTROL_OTHER;
    switch (KIND(record->rmgr, record->info & 0xF0)) {
    case CHECKPOINT_SHUTDOWN:
    case CHECKPOINT_ONLINE:
        return parse_checkpoint(record, out, err);
    case END_OF_RECOVERY:
        out->op = WF_END_OF_RECOVERY;
        return WC_OK;
    case PARAMETER_CHANGE:
        WC_TRY(wf_record_need(record, "parameter change", version->wal_level_offset + 4U, err));
        out->op = WF_PARAMETER_CHANGE;
        out->wal_level_minimal = wc_load_u32(data + version->wal_level_offset) == 0;
        return WC_OK;
    case FPW_CHANGE:
        WC_TRY(wf_record_need(record, "full_page_writes change", 1, err));
        out->op = WF_FULL_PAGE_WRITES;
        out->full_page_writes = data[0];
        return WC_OK;
    case RUNNING_XACTS:
        WC_TRY(wf_record_need(record, "running transactions", 20, err));
        out->op = WF_RUNNING_XACTS;
        out->running.next_xid = wc_load_u32(data + 12);
        out->running.oldest_xid = wc_load_u32(data + 16);
        return WC_OK;
    case SMGR_CREATE:
        WC_TRY(wf_record_need(record, "file creation", WF_FILE_SIZE + 4, err));
        out->op = wc_load_u32(data + WF_FILE_SIZE) == 0 ? WF_FILE_CREATE : WF_CONTROL_OTHER;
        out->file = wf_file_load(data);
        return WC_OK;
    case SMGR_TRUNCATE:
        return parse_truncation(record, out, err);
    case RELMAP_UPDATE:
        return parse_map(record, out, err);
    case LOGICAL_MESSAGE:
        return parse_message(record, out, err);
    default:
        return WC_OK;
    }
}
