/*
 * A small file in --work-dir that names the last commits which went to stdout or Kafka. Those
 * cannot be read back, and a failover takes a state in the source back together with the commits.
 * The file outlives both, and so shows that the new primary lacks what was delivered. All need the
 * link's work directory.
 */
#ifndef WALCAP_SOURCE_WAL_LAST_DELIVERY_H
#define WALCAP_SOURCE_WAL_LAST_DELIVERY_H

#include "link.h"

struct last_delivery {
    uint64_t lsn; /* where the last commit ends; 0 when there is no sound file */
    uint32_t timeline;
    char recent_commits[sizeof((struct node *)0)->recent_commits];
    struct witness witness;
};

/* Where the last of a node's recent_commits ends; 0 if it has none. */
uint64_t last_commit_lsn(const char *recent_commits);

/* Cannot fail: without the file, a run warns at a change of timeline. */
void last_delivery_write(const struct link *link, const char *recent_commits,
                         struct witness witness);

struct last_delivery last_delivery_read(const struct link *link);

void last_delivery_remove(const struct link *link);

#endif
