/*
 * Finds a physical slot's owner. Slots belong to the cluster and record no owner, while a node's
 * row is in one database, or on another server. So a slot that keeps WAL counts as someone else's
 * unless the node's own row names it, and the cluster's databases are searched to say whose.
 */
#ifndef WALCAP_STATE_OWNERS_H
#define WALCAP_STATE_OWNERS_H

#include "state.h"

struct slot_name {
    char text[SLOT_NAME_SIZE];
};

/* walcap_N, and for when that is taken, a name with the database's OID as well. */
struct slot_name slot_default_name(int64_t node);
struct slot_name slot_spare_name(int64_t node, uint32_t database_oid);

/* A node whose state is in a database of the source's cluster. */
struct neighbour {
    struct node node;
    char state_database[256];
};

struct neighbours {
    struct neighbour *items; /* the caller frees it */
    size_t count;
};

/* The nodes in every database that the role can read, with one short connection to each. */
WC_MUST_CHECK enum wc_status neighbours_read(struct pg *source, struct neighbours *out,
                                             struct wc_error *err);

/* A DSN for another database of the server that source is connected to. The caller frees it. */
char *neighbour_dsn(const struct pg *source, const char *database);

/* A node, stored or about to be, and the slot that it has or wants. */
struct slot_request {
    struct pg *source;
    struct pg *state;
    const struct server *server;
    uint64_t system_id; /* 0 when it is not known */
    int64_t node;
    const char *slot;
    const struct node *stored; /* its row or NULL; that row and copies of it are ignored */
    bool named;                /* the user gave --slot */
};

/* Another node whose row names the slot; WC_MISSING when none is found. */
WC_MUST_CHECK enum wc_status slot_find_owner(const struct slot_request *request,
                                             struct neighbour *out, struct wc_error *err);

/*
 * Whether a node that does not have the slot yet may take it: fails, with a remedy, if it is
 * another node's, or keeps WAL for a reader unknown. found is NULL when there is no such slot.
 */
WC_MUST_CHECK enum wc_status slot_check_free(const struct slot_request *request,
                                             const struct slot *found, struct wc_error *err);

#endif
