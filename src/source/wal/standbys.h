/* Keeps a running node's slot in step on each server of --standby, with a thread for each. */
#ifndef WALCAP_SOURCE_WAL_STANDBYS_H
#define WALCAP_SOURCE_WAL_STANDBYS_H

#include "link.h"

struct standbys;

/*
 * For the start of each session: says which server is the source, and which slot the node has.
 * The first call sets *standbys and starts the threads, unless there is no --standby. They then
 * follow the restart_lsn of link's status, which must last until standbys_stop.
 * has_state says that the node's state is on the source, and so on its standbys.
 */
WC_MUST_CHECK enum wc_status standbys_follow(struct standbys **standbys, struct link *link,
                                             const struct node *node, bool has_state,
                                             struct wc_error *err);

/* Moves the slots a last time, and waits 3 s at most for that. Safe on NULL. */
void standbys_stop(struct standbys *standbys);

/* Drops node's slot on each standby. Warns of each that may stay, and returns how many do. */
size_t standbys_drop(struct link *link, const struct node *node);

#endif
