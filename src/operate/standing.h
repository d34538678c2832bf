/* How far a node is behind its source. */
#ifndef WALCAP_OPERATE_STANDING_H
#define WALCAP_OPERATE_STANDING_H

#include "report.h"
#include "site.h"

struct standing {
    struct node node;
    bool stale;
    uint64_t consistent_from; /* see state_read_consistent */
    double bytes_behind;
    double seconds_behind; /* of a stale node, the most that it can be */
};

/* wal_end is 0 when it is not known. */
struct standing standing_of(const struct node *node, uint64_t wal_end, int64_t stale_after_ms);

void standing_put_json(struct wc_buf *out, const char *key, const struct standing *standing);

#endif
