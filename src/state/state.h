/* bus_push_capture and bus_push_catalog: the state of a node that reads raw WAL. */
#ifndef WALCAP_STATE_STATE_H
#define WALCAP_STATE_STATE_H

#include "base/entries.h"
#include "postgres/pg.h"
#include "postgres/slot.h"
#include "walcap/sink.h"

enum { STATE_FORMAT_VERSION = 1 };

/* Ends every row of bus_push_capture, so that a reader of the WAL can recognise these writes. */
#define STATE_SIGNATURE "walcap progress"

/*
 * A WAL record with a timestamp in it. Two servers can write different WAL under one timeline
 * number and the same positions, as two promoted standbys do, but not the same timestamps.
 */
struct witness {
    uint64_t lsn; /* 0 for none */
    uint64_t end;
    uint32_t timeline;
    uint32_t crc; /* of its main data */
};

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

    int64_t generation; /* counts the writes, so that a row that went back in time is noticed */
    struct bound_output destination;
    uint64_t effect;          /* the last record whose effect a new timeline cannot undo */
    char recent_commits[512]; /* the last ones delivered, as "XID@LSN XID@LSN" */
    struct witness witness;   /* the last commit or abort that was read, of any database */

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

/* All that a node stores. */
struct saved {
    struct node node;
    struct wc_buf catalog; /* entries */
};

/*
 * Claims the node for this connection's life. Ends stale_pid, a lost connection of this process,
 * if that holds the claim; waits 10 s for any other holder.
 */
WC_MUST_CHECK enum wc_status state_lock(struct pg *state, int64_t id, int stale_pid,
                                        struct wc_error *err);

/* Whether any process has that lock. */
WC_MUST_CHECK enum wc_status state_is_locked(struct pg *state, int64_t id, bool *is_locked,
                                             struct wc_error *err);

/* WC_MISSING when there is no such node. Appends to out's catalog. */
WC_MUST_CHECK enum wc_status state_load(struct pg *state, int64_t id, struct saved *out,
                                        struct wc_error *err);

/* Makes the tables if need be, and stores the node in place of any with its id. */
WC_MUST_CHECK enum wc_status state_create_node(struct pg *state, const struct saved *saved,
                                               struct wc_error *err);

/* Stores the row and the catalog's changed entries at once, and counts node's generation up. */
WC_MUST_CHECK enum wc_status state_save(struct pg *state, struct node *node,
                                        struct wc_bytes changed, struct wc_error *err);

/*
 * From which position on a node's destination shows only states that the source had: 0 without a
 * copy, and UINT64_MAX during one. It is an entry of the catalog, saved as state_save does.
 */
WC_MUST_CHECK enum wc_status state_save_consistent(struct pg *state, struct node *node,
                                                   uint64_t lsn, struct wc_error *err);
WC_MUST_CHECK enum wc_status state_read_consistent(struct pg *state, int64_t id, uint64_t *lsn,
                                                   struct wc_error *err);

WC_MUST_CHECK enum wc_status state_has_table(struct pg *state, const char *table, bool *has,
                                             struct wc_error *err);

WC_MUST_CHECK enum wc_status state_drop_node(struct pg *state, int64_t id, struct wc_error *err);

/* Drops the two tables if no node is left. One that cannot be dropped is no failure. */
WC_MUST_CHECK enum wc_status state_drop_unused_tables(struct pg *state, struct wc_error *err);

/* A catalog file holds the same, for decoding without a server. */
WC_MUST_CHECK enum wc_status catalog_file_write(const char *path, const struct saved *saved,
                                                struct wc_error *err);
WC_MUST_CHECK enum wc_status catalog_file_read(const char *path, struct saved *out,
                                               struct wc_error *err);

#endif
