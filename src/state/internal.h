#ifndef WALCAP_STATE_INTERNAL_H
#define WALCAP_STATE_INTERNAL_H

#include "base/position.h"
#include "state.h"

/* WC_MISSING when the tables do not exist. Refuses those that walcap did not make. */
WC_MUST_CHECK enum wc_status state_tables_find(struct pg *state, struct wc_error *err);

/* In the caller's transaction. */
WC_MUST_CHECK enum wc_status state_tables_create(struct pg *state, struct wc_error *err);

WC_MUST_CHECK enum wc_status state_catalog_read(struct pg *state, int64_t id, struct wc_buf *out,
                                                struct wc_error *err);
WC_MUST_CHECK enum wc_status state_catalog_write(struct pg *state, int64_t id,
                                                 struct wc_bytes entries, struct wc_error *err);

#endif
