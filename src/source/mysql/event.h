/*
 * The binlog's events. Each has a header of u32 time, u8 type, u32 server, u32 size, u32 end and
 * u16 flags; then its body; then a CRC-32 if its file's format description says so.
 */
#ifndef WALCAP_SOURCE_MYSQL_EVENT_H
#define WALCAP_SOURCE_MYSQL_EVENT_H

#include "gtid.h"
#include "walcap/change.h"

enum { EVENT_HEADER_SIZE = 19, EVENT_SIZE_AT = 9, EVENT_MAX_SIZE = 1 << 30 };

enum event_kind {
    EVENT_UNKNOWN,
    EVENT_NOTE, /* says nothing about rows */
    EVENT_HEARTBEAT,
    EVENT_FORMAT,
    EVENT_ROTATE,
    EVENT_GTID,
    EVENT_ANONYMOUS,
    EVENT_QUERY,
    EVENT_TABLE_MAP,
    EVENT_ROWS,
    EVENT_COMMIT,
    EVENT_PREPARE,
    EVENT_PAYLOAD,
    EVENT_INCIDENT,
};

struct event {
    enum event_kind kind;
    uint8_t type;
    uint32_t time;
    uint32_t server;
    struct wc_bytes body;
};

/* Where bytes start in their file, if their header says so; else 0. Checks nothing. */
uint32_t binlog_start(struct wc_bytes bytes);

/* Takes one whole event. A format description sets *checksummed, which the others go by. */
WC_MUST_CHECK enum wc_status binlog_parse(struct wc_bytes bytes, bool *checksummed,
                                          struct event *out, struct wc_error *err);

/* What starts the events of one transaction, or of one statement outside any. */
struct group_start {
    struct gtid gtid;
    int64_t time;        /* as PostgreSQL counts it */
    bool is_transaction; /* MySQL says so later, with BEGIN */
    bool is_xa;
    bool is_void; /* the announcement of an ALTER TABLE, or its rollback */
};

WC_MUST_CHECK enum wc_status binlog_read_gtid(const struct event *event, struct group_start *out,
                                              struct wc_error *err);

struct query {
    struct wc_bytes database; /* the session's */
    struct wc_bytes text;
    uint16_t collation; /* of text; 0 if it is not told */
    uint64_t sql_mode;
    uint32_t time;
};

/* out borrows from event and scratch. */
WC_MUST_CHECK enum wc_status binlog_read_query(const struct event *event, struct wc_buf *scratch,
                                               struct query *out, struct wc_error *err);

struct rows {
    enum change_op op;
    uint64_t table_id;
    uint64_t column_count;
    bool whole;        /* each image has every column */
    bool partial_json; /* new images may have differences for JSON values */
    bool compressed;
    bool checks_foreign_keys; /* the session did, so they cascaded too */
    struct wc_bytes images;
};

WC_MUST_CHECK enum wc_status binlog_read_rows(const struct event *event, struct rows *out,
                                              struct wc_error *err);

/* Appends what MariaDB compressed: a byte of method and width, the size, and zlib's data. */
WC_MUST_CHECK enum wc_status binlog_inflate(struct wc_bytes packed, struct wc_buf *out,
                                            struct wc_error *err);

typedef enum wc_status (*event_fn)(void *context, const struct event *event, struct wc_error *err);

/* Calls take with each event of one of MySQL's compressed transactions, holding one at a time. */
WC_MUST_CHECK enum wc_status binlog_each_in_payload(const struct event *event, event_fn take,
                                                    void *context, struct wc_error *err);

#endif
