/* A connection on which the server sends its binlog, and a heartbeat when it has no more. */
#ifndef WALCAP_SOURCE_MYSQL_DUMP_H
#define WALCAP_SOURCE_MYSQL_DUMP_H

#include "event.h"
#include "remedies.h"
#include "upstream.h"

struct dump {
    struct st_mysql *mysql;
    struct wc_buf start; /* the GTIDs after which it was asked to start */
    bool checksummed;
    struct wc_buf file; /* with offset, where the last event starts */
    uint32_t offset;
    uint32_t next_offset;
};

/* out is zeroed. Close it even after a failure. */
WC_MUST_CHECK enum wc_status dump_open(struct upstream *upstream, const struct gtid_set *after,
                                       struct dump *out, struct wc_error *err);

/* Leaves it zeroed. */
void dump_close(struct dump *dump);

/* Whether dump_next would have to wait. It may err towards yes. */
bool dump_is_dry(const struct dump *dump);

/* The event has passed its checksum, and is lent until the next call. */
WC_MUST_CHECK enum wc_status dump_next(struct dump *dump, struct event *out, struct wc_error *err);

/* Puts the place of the last event before err's message. Returns err's status. */
enum wc_status dump_locate(struct dump *dump, struct wc_error *err);

#endif
