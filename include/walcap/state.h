/* The bus_push_* tables. */
#ifndef WALCAP_STATE_H
#define WALCAP_STATE_H

#include "walcap/pg.h"
#include "walcap/slot.h"

enum { STATE_FORMAT_VERSION = 1 };

/* A row of bus_push_capture. */
struct node {
    int64_t id;
    char slot[SLOT_NAME_SIZE];
    uint64_t system_id;
    char database[256];
    uint32_t database_oid;
    uint32_t segment_size;

    uint64_t position; /* all before it is read, and every commit delivered */
    uint32_t timeline;
    uint64_t restart; /* where reading starts again, and what the slot must keep */
    uint32_t restart_timeline;
    double delay;

    char updated_at[40];
    double seconds_since_write; /* by the state server's clock, when the row was read */
};

/*
 * Whether the tables can be used or made; changes nothing. Refuses a bus_push_capture that is not
 * walcap's, a missing privilege, a read-only server, and (unless the user named the database with
 * --state, which is consent) a publication FOR ALL TABLES.
 */
WC_MUST_CHECK enum wc_status state_check(struct pg *state, bool consent, struct wc_error *err);

/* WC_MISSING when there is no such node. */
WC_MUST_CHECK enum wc_status state_read_node(struct pg *state, int64_t id, struct node *out,
                                             struct wc_error *err);

/* All nodes by id: none when the tables do not exist. The caller frees *nodes. */
WC_MUST_CHECK enum wc_status state_list_nodes(struct pg *state, struct node **nodes, size_t *count,
                                              struct wc_error *err);

#endif
