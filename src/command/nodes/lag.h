/* How far a node is behind its source. */
#ifndef WALCAP_COMMAND_NODES_LAG_H
#define WALCAP_COMMAND_NODES_LAG_H

#include "base/report.h"
#include "source/wal/connections.h"

struct lag {
    struct node node;
    bool stale;
    enum { HOLDER_UNKNOWN, HOLDER_PRESENT, HOLDER_ABSENT } holder; /* of its slot */
    uint64_t consistent_from;                                      /* see state_read_consistent */
    double bytes_behind;
    double seconds_behind; /* of a node that is late with its row, the most that it can be */
};

/* wal_end is 0 when it is not known. */
struct lag lag_of(const struct node *node, uint64_t wal_end, int64_t stale_after_ms);

/* Records whether a connection holds the node's slot, as a running node's does. */
void lag_set_holder(struct lag *lag, bool held);

/* Whether something holds the node's slot. A node lets go of it for a moment now and then. */
WC_MUST_CHECK enum wc_status lag_find_holder(struct connections *connections,
                                             const struct node *node, bool *held,
                                             struct wc_error *err);

void lag_put_json(struct wc_buf *out, const char *key, const struct lag *lag);

#endif
