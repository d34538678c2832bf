/*
 * The records that end or prepare a transaction.
 *
 * Commit and abort: i64 time, u32 xinfo if flagged, then the parts that xinfo names, unpadded.
 * Prepare: u32 xid @8, u32 database @12, i32 subxact count @28; the GID and subxids follow the
 * header, each padded to 8.
 */
#ifndef WALFMT_XACT_H
#define WALFMT_XACT_H

#include "walfmt/record.h"

enum wf_xact_op { WF_XACT_OTHER, WF_XACT_COMMIT, WF_XACT_ABORT, WF_XACT_PREPARE };

struct wf_xact {
    enum wf_xact_op op;
    bool was_prepared;
    uint32_t xid;
    uint32_t database;       /* 0 when the record does not say */
    int64_t time;            /* of a commit or abort, in microseconds since 2000 */
    int64_t origin_time;     /* the same, or its replication origin's: what plugins print */
    struct wc_bytes subxids; /* u32 each: exactly those that share its fate */
};

/* Takes a record of WF_RM_XACT. */
WC_MUST_CHECK enum wc_status wf_xact_parse(const struct wf_record *record, struct wf_xact *out,
                                           struct wc_error *err);

/* The transaction and its subtransactions, with the transaction first. */
static inline size_t
wf_xact_members(const struct wf_xact *xact)
{
    return 1 + xact->subxids.len / sizeof(uint32_t);
}

static inline uint32_t
wf_xact_member(const struct wf_xact *xact, size_t index)
{
    return index == 0 ? xact->xid : wc_load_u32(xact->subxids.ptr + (index - 1) * sizeof(uint32_t));
}

/* Whether a is the older, across wraparound. */
static inline bool
wf_xid_precedes(uint32_t a, uint32_t b)
{
    return (int32_t)(a - b) < 0;
}

#endif
