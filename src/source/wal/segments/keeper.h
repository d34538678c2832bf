/*
 * The slot keeper: a thread that holds the replication connection, reports the restart position,
 * follows the server's flush position, and spools the stream when the reader asks for it.
 */
#ifndef WALCAP_SOURCE_WAL_SEGMENTS_KEEPER_H
#define WALCAP_SOURCE_WAL_SEGMENTS_KEEPER_H

#include "base/status.h"
#include "postgres/server.h"
#include "spool.h"
#include "timeline.h"

/* All is borrowed, and outlives the keeper. */
struct keeper_config {
    struct pg *replication; /* idle; only the keeper uses it until keeper_stop */
    struct pg *sentinel;    /* an idle SQL connection, whose end tells of a shutdown; likewise */
    const char *source;     /* the DSN of both */
    const struct server *server;
    const struct timelines *history;
    const char *slot;  /* NULL streams without one, and reports nothing */
    uint64_t flushed;  /* by IDENTIFY_SYSTEM */
    const char *spool; /* a directory of this process's own, which exists */
    int64_t spool_size;
    struct status *status; /* the keeper sets source_lsn */
};

struct keeper;

/* Returns once the slot is held. One that another process holds is retried for 10 s. */
WC_MUST_CHECK enum wc_status keeper_start(const struct keeper_config *config, struct keeper **out,
                                          struct wc_error *err);

/* Has the slot moved to restart, forwards or back. From any thread; does not block. */
void keeper_report(struct keeper *keeper, uint64_t restart);

/* The server's flush position. Each move of it, and the end of the connection, is a signals_wake.
 */
uint64_t keeper_flushed(const struct keeper *keeper);

/* WC_OK while it streams. WC_RETRY once the connection was lost or the timeline ended. */
WC_MUST_CHECK enum wc_status keeper_check(struct keeper *keeper, struct wc_error *err);

/* For the reader: as spool_read. From then on the stream is spooled, until keeper_discard. */
WC_MUST_CHECK enum wc_status keeper_read(struct keeper *keeper, struct spool_request *request,
                                         struct wc_error *err);
void keeper_discard(struct keeper *keeper);

/* Sends the last report, waits until the server has let go of the slot, and empties the spool. */
void keeper_stop(struct keeper *keeper);

#endif
