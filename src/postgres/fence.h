/*
 * A fence makes a database refuse writes: its sessions start with default_transaction_read_only.
 * A session keeps the setting that it started with, so setting or lifting one ends sessions too.
 * walcap's own sessions are left alone, and may write.
 */
#ifndef WALCAP_POSTGRES_FENCE_H
#define WALCAP_POSTGRES_FENCE_H

#include "pg.h"

enum fence {
    FENCE_NONE,
    FENCE_OURS,
    FENCE_USERS, /* the database was read-only already, and stays so */
};

WC_MUST_CHECK enum wc_status fence_read(struct pg *pg, enum fence *out, struct wc_error *err);

/* Whether the role may set a fence. Changes nothing. */
WC_MUST_CHECK enum wc_status fence_check_right(struct pg *pg, struct wc_error *err);

/* The same, and whether it would hold for every role and session. */
WC_MUST_CHECK enum wc_status fence_check(struct pg *pg, struct wc_error *err);

/* Sets it for new sessions, unless the user has. Its commit flushes the WAL, also when repeated. */
WC_MUST_CHECK enum wc_status fence_set(struct pg *pg, struct wc_error *err);

/*
 * The database's other sessions, as an array of pids. The caller frees it. With needs_all, it fails
 * if one takes so long to start that it cannot be listed.
 */
WC_MUST_CHECK enum wc_status fence_list_sessions(struct pg *pg, bool needs_all, char **pids,
                                                 struct wc_error *err);

/* Ends each of those once it is not writing, or after grace_ms anyway. *cut counts the latter. */
WC_MUST_CHECK enum wc_status fence_end_sessions(struct pg *pg, const char *pids, int64_t grace_ms,
                                                int64_t *cut, struct wc_error *err);

/* Lifts a fence of ours. Ends the sessions that it may, other than spared, which may be NULL. */
WC_MUST_CHECK enum wc_status fence_lift(struct pg *pg, const char *spared, struct wc_error *err);

/* Lets this session write, if the fence is ours. */
WC_MUST_CHECK enum wc_status fence_pass(struct pg *pg, struct wc_error *err);

#endif
