/* The connection to one server of --standby. */
#ifndef WALCAP_SOURCE_WAL_STANDBY_STANDBY_H
#define WALCAP_SOURCE_WAL_STANDBY_STANDBY_H

#include "config/settings.h"
#include "postgres/server.h"

/* A restart position that the node had stored when the source had flushed this much. */
struct progress {
    uint64_t restart;
    uint64_t flushed;
};

struct standby {
    char *dsn;
    int64_t timeout_ms;
    size_t number;  /* among those of --standby, from 1 */
    char name[300]; /* for messages, as the DSN may hold a password */

    struct pg pg;
    struct server server;
    int64_t started; /* as standby_read_start gives it */

    /* For standby_slot.c. */
    bool owner_checked;
    bool state_is_denied;
    struct progress awaited;   /* with state_is_denied: not replayed yet, or zeros */
    uint64_t replayed_restart; /* likewise: the last that was, or 0 */
    int sender_pid;   /* our last walsender, which a lost connection may have left behind */
    char holder[128]; /* another program that was seen to use the slot, or empty */
};

/* Keeps nothing of settings. */
void standby_init(struct standby *standby, const struct settings *settings, size_t index);
void standby_release(struct standby *standby);

/* Refuses another cluster. database replaces that of the DSN, unless it is empty. */
WC_MUST_CHECK enum wc_status standby_connect(struct standby *standby, uint64_t system_id,
                                             const char *database, struct wc_error *err);

/* When a server started, in microseconds. That tells it from the others, whatever its address. */
WC_MUST_CHECK enum wc_status standby_read_start(struct pg *pg, int64_t *started,
                                                struct wc_error *err);

#endif
