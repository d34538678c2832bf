/* The replication protocol, on a connection that one thread has to itself. */
#ifndef WALCAP_POSTGRES_REPLICATION_H
#define WALCAP_POSTGRES_REPLICATION_H

#include "pg.h"

struct stream {
    struct pg *pg;
    const char *slot; /* NULL for none */
    bool open;
    bool logical;
    uint32_t timeline;
    uint64_t received;
    char *lent; /* libpq's copy of the last message */
};

struct stream_message {
    uint64_t lsn;
    struct wc_bytes wal; /* or a plugin's output; empty in a keepalive; lent until the next call */
    uint64_t flushed;    /* the server has flushed, or else decoded, this much at least */
    bool wants_reply;
};

/* Takes hold of the slot. WC_RETRY with SQLSTATE 55006 while another process has it. */
WC_MUST_CHECK enum wc_status stream_open(struct stream *stream, uint32_t timeline, uint64_t lsn,
                                         struct wc_error *err);

/*
 * Likewise a logical slot, for the commits that start at or after lsn. options are the plugin's, as
 * SQL. An error of the plugin is final here and in stream_next.
 */
WC_MUST_CHECK enum wc_status stream_open_logical(struct stream *stream, uint64_t lsn,
                                                 const char *options, struct wc_error *err);

/*
 * The next message among those that the connection has taken in. WC_AGAIN when there is none, or
 * when the timeline has ended, which closes the stream. So does WC_MISSING, for WAL that the
 * server has removed. After either, it can be opened again.
 */
WC_MUST_CHECK enum wc_status stream_next(struct stream *stream, struct stream_message *out,
                                         struct wc_error *err);

/* Says how much was received, acknowledging no commit. First moves the slot, unless restart is 0.
 */
WC_MUST_CHECK enum wc_status stream_report(struct stream *stream, uint64_t restart,
                                           bool wants_reply, struct wc_error *err);

/* Drops what is under way, and returns once the server has let go of the slot. */
WC_MUST_CHECK enum wc_status stream_close(struct stream *stream, struct wc_error *err);

/* Frees the last message. */
void stream_release(struct stream *stream);

#endif
