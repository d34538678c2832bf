/* A node's connections to its source and state, and the WAL that comes through them. */
#ifndef WALCAP_SOURCE_WAL_LINK_H
#define WALCAP_SOURCE_WAL_LINK_H

#include "source/wal/segments/segments.h"
#include "state/state.h"

/* Backends that a lost connection may have left behind, still holding the node or its slot. */
struct stale_backends {
    int state_pid;
    int sender_pid;
};

/* Zero it, then set the fields down to stale. */
struct link {
    const struct settings *settings;
    struct status *status; /* or NULL */
    struct stale_backends *stale;

    struct pg source;
    struct pg *state; /* the source's own connection, unless --state names another */
    struct server server;
    struct server_identity identity;
    struct timelines history;
    char *work_dir;
    bool owns_slot; /* during a start: the slot is that of the stored node which is being reset */
    struct keeper *keeper;
    struct segments *segments;

    struct pg separate_state;
    struct pg replication;
    struct pg sentinel;
    int work_dir_lock;
};

/* Opens every connection but the keeper's sentinel. Changes nothing. */
WC_MUST_CHECK enum wc_status link_connect(struct link *link, struct wc_error *err);

/* Makes this process the only one that works on the node. */
WC_MUST_CHECK enum wc_status link_lock_node(struct link *link, struct wc_error *err);

/* Makes an empty directory for the node, or for this process alone if it only peeks. */
WC_MUST_CHECK enum wc_status link_claim_work_dir(struct link *link, struct wc_error *err);

/* Ends the backend of this process's lost connection, if that still holds slot. */
WC_MUST_CHECK enum wc_status link_end_stale_sender(struct link *link, const char *slot,
                                                   struct wc_error *err);

/* Holds slot, which may be NULL, and sets segments. Needs the work directory. */
WC_MUST_CHECK enum wc_status link_start_wal(struct link *link, const char *slot,
                                            struct wc_error *err);
void link_stop_wal(struct link *link);

/* A position after every commit so far, which the server will soon have flushed. */
WC_MUST_CHECK enum wc_status link_now(struct link *link, uint64_t *lsn, struct wc_error *err);

void link_close(struct link *link);

#endif
