/* Physical replication slots, through an ordinary connection. */
#ifndef WALCAP_POSTGRES_SLOT_H
#define WALCAP_POSTGRES_SLOT_H

#include "config/slot_name.h"
#include "server.h"

struct slot {
    bool physical;
    bool invalidated;
    int active_pid;       /* 0 when inactive */
    uint64_t restart_lsn; /* 0 when it keeps no WAL */
};

/*
 * The position at which a node that is not stored yet holds its slot, to keep the WAL from lsn: one
 * byte before. Records start at multiples of 8, so no other reader stands there. A slot left by a
 * killed first start can thus be told from one whose reader will come back.
 */
static inline uint64_t
slot_provisional_lsn(uint64_t lsn)
{
    return lsn - 1;
}

/* Whether no reader can depend on the slot: it keeps no WAL, or is at a provisional position. */
static inline bool
slot_is_unclaimed(const struct slot *slot)
{
    return slot->physical &&
           (slot->invalidated || slot->restart_lsn == 0 || slot->restart_lsn % 8 == 7);
}

/* WC_MISSING when there is no such slot. */
WC_MUST_CHECK enum wc_status slot_read(struct pg *source, const struct server *server,
                                       const char *name, struct slot *out, struct wc_error *err);

/* With reserve it keeps WAL from the last checkpoint's start; else, and on 9.5, once it is used. */
WC_MUST_CHECK enum wc_status slot_create(struct pg *source, const struct server *server,
                                         const char *name, bool reserve, struct wc_error *err);

/*
 * The server writes a slot's position to disk only when it makes the slot, and at checkpoints. So
 * one that was made without reserve keeps nothing after a crash. Unless a checkpoint has begun
 * since lsn, this makes the inactive slot anew, with reserve.
 */
WC_MUST_CHECK enum wc_status slot_make_durable(struct pg *source, const struct server *server,
                                               const char *name, uint64_t lsn,
                                               struct wc_error *err);

WC_MUST_CHECK enum wc_status slot_drop(struct pg *source, const char *name, struct wc_error *err);

#endif
