/* What is done on a new connection before its first use. */
#ifndef WALCAP_POSTGRES_PG_SESSION_H
#define WALCAP_POSTGRES_PG_SESSION_H

#include "pg.h"

/* Sets all that could change a value or end a statement, whatever the server's defaults are. */
WC_MUST_CHECK enum wc_status pg_session_set_up(struct pg *pg, bool is_replication,
                                               struct wc_error *err);

/* Runs sql again if the server's own statement_timeout, which is still in force, cancels it. */
WC_MUST_CHECK enum wc_status pg_query_unhurried(struct pg *pg, const char *sql, PGresult **result,
                                                struct wc_error *err);

/* Learns the backend's process id, which a pooler hides from libpq. Sets nothing. */
WC_MUST_CHECK enum wc_status pg_pooler_detect(struct pg *pg, struct wc_error *err);

/*
 * Fails unless the pooler keeps pg's backend for it between transactions. other is a second
 * connection to the same pool, to be closed afterwards. Sets nothing.
 */
WC_MUST_CHECK enum wc_status pg_pooler_require_session(struct pg *pg, struct pg *other,
                                                       struct wc_error *err);

#endif
