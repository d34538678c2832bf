/* The records, other than heap and transaction records, that bear on decoding. */
#ifndef WALFMT_CONTROL_H
#define WALFMT_CONTROL_H

#include "walfmt/record.h"

enum wf_control_op {
    WF_CONTROL_OTHER,
    WF_CHECKPOINT,
    WF_END_OF_RECOVERY,
    WF_PARAMETER_CHANGE,
    WF_FULL_PAGE_WRITES,
    WF_RUNNING_XACTS,
    WF_FILE_CREATE,  /* of a main fork */
    WF_FILE_EMPTIED, /* a main fork cut to no blocks: by TRUNCATE, but also by VACUUM */
    WF_RELATION_MAP,
    WF_MESSAGE,
};

struct wf_control {
    enum wf_control_op op;
    union {
        struct {
            uint64_t redo;
            int64_t time; /* as a commit's, but cut to the second */
            uint32_t next_xid;
            bool full_page_writes;
            bool shutdown;
        } checkpoint;
        bool wal_level_minimal;
        bool full_page_writes;
        struct {
            uint32_t next_xid;
            uint32_t oldest_xid;
        } running;
        struct wf_file file;
        struct {
            uint32_t database;     /* 0 for the shared catalogs */
            struct wc_bytes pairs; /* u32 OID, u32 filenode */
        } map;
        struct {
            uint32_t database;
            bool transactional;
            struct wc_bytes prefix; /* without its NUL */
            struct wc_bytes content;
        } message;
    };
};

/* Takes any record. */
WC_MUST_CHECK enum wc_status wf_control_parse(const struct wf_record *record,
                                              struct wf_control *out, struct wc_error *err);

#endif
