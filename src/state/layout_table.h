/*
 * bus_push_layout: the layouts of tables that a node of walcap pglogical has met. A row has a
 * table's OID, the position of a commit, and a packed layout in hex. A row with OID 0 says that the
 * node's history has begun. mylogical has numbers of its own for tables and for positions.
 */
#ifndef WALCAP_STATE_LAYOUT_TABLE_H
#define WALCAP_STATE_LAYOUT_TABLE_H

#include "model/own_tables.h"
#include "sql/db.h"

typedef enum wc_status (*layout_row_fn)(void *context, uint32_t oid, const char *hex,
                                        struct wc_error *err);

/*
 * Gives take each table's latest layout up to position, and sets *begun. It removes the rows after
 * position, and those that a later one replaces. Makes the table if it is missing.
 */
WC_MUST_CHECK enum wc_status layout_table_load(struct db *db, int64_t node, uint64_t position,
                                               layout_row_fn take, void *context, bool *begun,
                                               struct wc_error *err);

struct packed_layouts {
    size_t count;
    /* Appends one of the layouts, or nothing to forget it, and returns its table's OID. */
    uint32_t (*pack)(const void *context, size_t index, struct wc_buf *out);
    const void *context;
};

/* In a transaction of its own. With lsn 0, the layouts replace all that the node had. */
WC_MUST_CHECK enum wc_status layout_table_store(struct db *db, int64_t node, uint64_t lsn,
                                                struct packed_layouts layouts,
                                                struct wc_error *err);

#endif
