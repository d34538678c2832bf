/*
 * Commits that wait for a synchronous standby. Where synchronous_standby_names matches walcap,
 * moving the slot past one would acknowledge it.
 */
#ifndef WALCAP_SOURCE_WAL_WAITING_H
#define WALCAP_SOURCE_WAL_WAITING_H

#include "source/wal/changes/decoder.h"

struct waiting {
    bool possible;      /* the setting matches walcap */
    struct wc_buf xids; /* sorted u64s: an unfinished xid, doubled, plus 1 if it is prepared */
};

WC_MUST_CHECK enum wc_status waiting_fetch(struct pg *source, struct waiting *out,
                                           struct wc_error *err);

/* Keeps those of endings, all logged before the fetch, that may still wait. */
void waiting_filter(const struct waiting *waiting, struct wc_buf *endings);

/* Fetches, filters, and moves *restart back to the first that is left. */
WC_MUST_CHECK enum wc_status waiting_hold_back(struct pg *source, struct wc_buf *endings,
                                               uint64_t *restart, struct wc_error *err);

#endif
