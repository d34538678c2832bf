/* Physical replication slots, through an ordinary connection. */
#ifndef WALCAP_SLOT_H
#define WALCAP_SLOT_H

#include "walcap/server.h"

enum { SLOT_NAME_SIZE = 64 };

struct slot {
    bool physical;
    bool invalidated;
    int active_pid;       /* 0 when inactive */
    uint64_t restart_lsn; /* 0 when it keeps no WAL */
};

/* WC_MISSING when there is no such slot. */
WC_MUST_CHECK enum wc_status slot_read(struct pg *source, const struct server *server,
                                       const char *name, struct slot *out, struct wc_error *err);

/* WC_USAGE unless PostgreSQL allows the name, which then needs no escaping. */
WC_MUST_CHECK enum wc_status slot_check_name(const char *name, struct wc_error *err);

/* The slot keeps WAL from the last checkpoint's start; on 9.5, from its first use. */
WC_MUST_CHECK enum wc_status slot_create(struct pg *source, const struct server *server,
                                         const char *name, struct wc_error *err);

WC_MUST_CHECK enum wc_status slot_drop(struct pg *source, const char *name, struct wc_error *err);

#endif
