/* Tells from the WAL itself which wal_level it was written with, where the server cannot say. */
#ifndef WALCAP_SOURCE_WAL_WAL_LEVEL_H
#define WALCAP_SOURCE_WAL_WAL_LEVEL_H

#include "link.h"

/*
 * If the link's server does not know its primary's level, looks for it in the newest WAL, and notes
 * there what it finds. Then as server_check_wal_level. The link's WAL must have been started.
 */
WC_MUST_CHECK enum wc_status wal_level_learn(struct link *link, struct wc_error *err);

#endif
