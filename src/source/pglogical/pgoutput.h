/* Parses the messages of the pgoutput plugin: protocol 1, with values as text. Does no I/O. */
#ifndef WALCAP_SOURCE_PGLOGICAL_PGOUTPUT_H
#define WALCAP_SOURCE_PGLOGICAL_PGOUTPUT_H

#include "walcap/change.h"

enum pgoutput_kind {
    PGOUTPUT_BEGIN = 'B',
    PGOUTPUT_COMMIT = 'C',
    PGOUTPUT_ORIGIN = 'O',
    PGOUTPUT_RELATION = 'R',
    PGOUTPUT_TYPE = 'Y',
    PGOUTPUT_INSERT = 'I',
    PGOUTPUT_UPDATE = 'U',
    PGOUTPUT_DELETE = 'D',
    PGOUTPUT_TRUNCATE = 'T',
    PGOUTPUT_MESSAGE = 'M',
};

struct pgoutput_column {
    const char *name;
    uint32_t type;
    int32_t typmod;
    bool in_identity;
};

/* Large, so one is reused. What it points to is borrowed from the bytes that were parsed. */
struct pgoutput_message {
    enum pgoutput_kind kind;
    uint32_t xid;        /* a begin's */
    uint64_t commit_lsn; /* of a begin and a commit: where the commit record starts */
    uint64_t end_lsn;    /* of a commit and a message: where its record ends */
    int64_t time;

    uint32_t oid;       /* of a relation, a type, or a row's relation */
    const char *schema; /* of a relation and a type; empty for pg_catalog */
    const char *name;
    enum identity identity;

    unsigned flags; /* enum change_flag */
    size_t count;   /* of columns, a row's values, or truncated tables */
    bool has_old;
    bool lacks_value; /* an insert that a row filter has made of an update, without a TOASTed one */
    bool transactional;
    struct wc_bytes prefix;
    struct wc_bytes content; /* a message's; a truncate's OIDs: see pgoutput_truncated */

    struct pgoutput_column columns[WF_MAX_COLUMNS];
    struct wf_datum old_row[WF_MAX_COLUMNS];
    struct wf_datum new_row[WF_MAX_COLUMNS];
};

/* lsn is where the server says that the message is from. An error names it. */
WC_MUST_CHECK enum wc_status pgoutput_parse(struct wc_bytes bytes, uint64_t lsn,
                                            struct pgoutput_message *out, struct wc_error *err);

uint32_t pgoutput_truncated(const struct pgoutput_message *truncate, size_t index);

/* Fails as pgoutput_parse does, for a message that is sound but out of place. */
WC_PRINTF(4, 5)
enum wc_status pgoutput_refuse(struct wc_error *err, int kind, uint64_t lsn, const char *format,
                               ...);

#endif
