/*
 * How position --wait has a running node bring its SQL target level. The request is a NOTIFY on the
 * state database, which takes no privilege. The answer is an entry in bus_push_catalog.
 */
#ifndef WALCAP_STATE_LEVELLING_H
#define WALCAP_STATE_LEVELLING_H

#include "postgres/pg.h"

/* For the one who waits. A request is lost on a node that is not listening, so repeat it. */
WC_MUST_CHECK enum wc_status levelling_request(struct pg *state, int64_t node, uint64_t lsn,
                                               struct wc_error *err);

/* WC_AGAIN until the node has answered for lsn. Then WC_OK, or WC_FAILED with the node's message.
 */
WC_MUST_CHECK enum wc_status levelling_read_answer(struct pg *state, int64_t node, uint64_t lsn,
                                                   struct wc_error *err);

/* For the node. */
WC_MUST_CHECK enum wc_status levelling_listen(struct pg *state, struct wc_error *err);

/* Raises *lsn to that of the notice, if it is a request to that node. */
void levelling_take_request(const PGnotify *notice, int64_t node, uint64_t *lsn);

/* failure is empty if the target is level. */
WC_MUST_CHECK enum wc_status levelling_answer(struct pg *state, int64_t node, uint64_t lsn,
                                              const char *failure, struct wc_error *err);

#endif
