/* All that pg_replication_slots says, in one shape for every version. */
#ifndef WALCAP_COMMAND_NODES_SLOT_VIEW_H
#define WALCAP_COMMAND_NODES_SLOT_VIEW_H

#include "base/report.h"
#include "source/wal/connections.h"

/* What a version does not tell is empty, or NAN. */
struct slot_view {
    char name[SLOT_NAME_SIZE];
    bool physical;
    char plugin[64];
    int active_pid; /* 0 when inactive */
    char inactive_since[40];
    uint64_t restart_lsn;
    char wal_status[16];
    char invalidation_reason[32];
    bool invalidated;
    double retained;
    double room; /* until max_slot_wal_keep_size invalidates it */
    double cap;  /* that setting, in bytes */

    /* Of a logical slot. */
    char database[256];
    bool temporary;
    bool two_phase;
    uint64_t confirmed_lsn;
    double unconfirmed; /* bytes of WAL after that */
    double xmin_age;    /* of the oldest catalog rows that it keeps from vacuum */
    double freeze_age;  /* autovacuum_freeze_max_age */
};

/* By name; one slot, or all when name is NULL. The caller frees *views. */
WC_MUST_CHECK enum wc_status slot_view_read(struct connections *connections, const char *name,
                                            struct slot_view **views, size_t *count,
                                            struct wc_error *err);

/* Adds fields to an open object. */
void slot_view_put_json(struct wc_buf *out, const struct slot_view *view);

#endif
