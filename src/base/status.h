/* Live figures of a run: written by the pipeline, read by metrics and the progress display. */
#ifndef WALCAP_BASE_STATUS_H
#define WALCAP_BASE_STATUS_H

#include <pthread.h>
#include <stdatomic.h>

#include "walfmt/base.h"

enum counted_op { COUNT_INSERT, COUNT_UPDATE, COUNT_DELETE, COUNT_TRUNCATE, COUNTED_OPS };

/* Lives as long as its status. */
struct table_counts {
    char *schema;
    char *name;
    _Atomic uint64_t changes[COUNTED_OPS];
    struct table_counts *next;
};

/* What a source that watches its catalog can be asked to bring up to a position. */
enum watch_request { WATCH_SHAPES, WATCH_ROWS, WATCH_REQUESTS };

struct status {
    _Atomic int64_t node;   /* -1 until the source, from which it may be derived, has answered */
    _Atomic bool connected; /* false while starting, and between reconnections */
    _Atomic uint64_t source_lsn;      /* the source's flush position */
    _Atomic uint64_t read_lsn;        /* how far the WAL is read */
    _Atomic uint64_t saved_lsn;       /* the position in bus_push_capture */
    _Atomic uint64_t restart_lsn;     /* what the slot keeps */
    _Atomic int64_t undelivered_time; /* see status_delay; 0 when caught up */
    _Atomic int64_t
        active_ms; /* clock_ms when the pipeline last moved, or woke with nothing to do */

    _Atomic uint64_t changes_read;      /* committed, captured and handed to the sink */
    _Atomic uint64_t changes_delivered; /* of those, written by the sink */
    _Atomic uint64_t changes_filtered;  /* of those, left out by --where */
    _Atomic uint64_t open_transactions;
    _Atomic uint64_t retries;
    _Atomic uint64_t errors;

    _Atomic uint64_t watch_asked[WATCH_REQUESTS];
    _Atomic uint64_t watch_answered[WATCH_REQUESTS];
    _Atomic bool has_recopied; /* so a later session leaves --recopy alone */

    _Atomic bool copying;
    _Atomic uint64_t copy_rows;
    _Atomic uint64_t copy_rows_expected;
    _Atomic uint64_t copy_tables;
    _Atomic uint64_t copy_tables_expected;

    /* A SQL target's sink has a change for a while before the target commits it. */
    _Atomic bool applying;
    _Atomic bool has_applied; /* a sink has opened */
    _Atomic uint64_t changes_unapplied;
    _Atomic uint64_t changes_applied;
    _Atomic int64_t unapplied_time; /* of the oldest such commit; else 0 */
    _Atomic uint64_t batches;
    _Atomic uint64_t batches_side_by_side;
    _Atomic uint64_t batches_replayed;
    _Atomic uint64_t target_retries;
    _Atomic uint64_t target_connections;
    _Atomic uint64_t dlq_added;
    _Atomic uint64_t dlq_rows;

    /* Only ever pushed onto, so readers walk it without a lock. */
    struct table_counts *_Atomic tables;
    struct counts_index *index;
};

/* Age in seconds of the oldest commit not yet delivered; 0 when caught up. */
double status_delay(const struct status *status);

/* The counters of that name, made at first use. For one thread only. */
struct table_counts *status_table(struct status *status, const char *schema, const char *name);

void status_release(struct status *status);

#endif
