#include "walfmt/level.h"

enum { XLOG_MASK = 0xF0, SHUTDOWN = 0x00, ONLINE_CHECKPOINT = 0x10, PARAMETER_CHANGE = 0x60 };
enum { OP_MASK = 0x70, COMMIT = 0x00, HAS_XINFO = 0x80 };
enum { HAS_DATABASE = 0x1, HAS_INVALIDATIONS = 0x8 };
enum { CHECKPOINT_LEVEL_AT = 20, XINFO_AT = 8 };

static enum wf_level
level_at(const struct wf_record *record, size_t offset)
{
    if (record->main.len < offset + sizeof(uint32_t))
        return WF_LEVEL_UNKNOWN;
    return wc_load_u32(record->main.ptr + offset) == record->version->wal_level_logical
               ? WF_LEVEL_LOGICAL
               : WF_LEVEL_LOWER;
}

/* At logical every commit names its database. Below, only one that invalidates caches does. */
static enum wf_level
level_of_commit(const struct wf_record *record)
{
    if (!(record->info & HAS_XINFO))
        return WF_LEVEL_LOWER;
    if (record->main.len < XINFO_AT + sizeof(uint32_t))
        return WF_LEVEL_UNKNOWN;
    uint32_t xinfo = wc_load_u32(record->main.ptr + XINFO_AT);
    if (xinfo & HAS_INVALIDATIONS)
        return WF_LEVEL_UNKNOWN;
    if (!(xinfo & HAS_DATABASE))
        return WF_LEVEL_LOWER;
    /* From 19 a server at replica logs as at logical while it has a logical slot. */
    return record->version->number >= 190000 ? WF_LEVEL_UNKNOWN : WF_LEVEL_LOGICAL;
}

enum wf_level
wf_record_level(const struct wf_record *record)
{
    unsigned kind = record->info & XLOG_MASK;
    switch (record->rmgr) {
    case WF_RM_XLOG:
        if (kind == PARAMETER_CHANGE)
            return level_at(record, record->version->wal_level_offset);
        if ((kind == SHUTDOWN || kind == ONLINE_CHECKPOINT) && record->version->number >= 170000)
            return level_at(record, CHECKPOINT_LEVEL_AT);
        return WF_LEVEL_UNKNOWN;
    case WF_RM_XACT:
        return (record->info & OP_MASK) == COMMIT ? level_of_commit(record) : WF_LEVEL_UNKNOWN;
    default:
        return WF_LEVEL_UNKNOWN;
    }
}
