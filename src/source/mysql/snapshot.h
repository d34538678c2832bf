/* Starts transactions on several connections that see the same commits, and tells which. */
#ifndef WALCAP_SOURCE_MYSQL_SNAPSHOT_H
#define WALCAP_SOURCE_MYSQL_SNAPSHOT_H

#include "upstream.h"

/* Zero it, and fill the two lists. */
struct snapshot {
    struct string_list tables;
    struct string_list unversioned; /* those of them whose engine has no snapshots */

    size_t reader_count;
    struct db **readers;
    struct db *guard; /* keeps writers from the unversioned tables */
    struct gtid_set seen;
};

/* Close it even after a failure. */
WC_MUST_CHECK enum wc_status snapshot_take(struct upstream *upstream, size_t readers,
                                           struct snapshot *snapshot, struct wc_error *err);
void snapshot_close(struct snapshot *snapshot);

#endif
