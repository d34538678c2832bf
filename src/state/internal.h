/* What the files behind state.h share. */
#ifndef WALCAP_STATE_INTERNAL_H
#define WALCAP_STATE_INTERNAL_H

#include "base/position.h"
#include "state.h"

/* The key in bus_push_catalog of state_save_consistent. No kind of catalog entry starts with it. */
#define CONSISTENT_KEY "C"

/* WC_MISSING when the tables do not exist. Refuses those that walcap did not make. */
WC_MUST_CHECK enum wc_status state_tables_find(struct pg *state, struct wc_error *err);

/* In the caller's transaction. */
WC_MUST_CHECK enum wc_status state_tables_create(struct pg *state, struct wc_error *err);

WC_MUST_CHECK enum wc_status state_catalog_read(struct pg *state, int64_t id, struct wc_buf *out,
                                                struct wc_error *err);
WC_MUST_CHECK enum wc_status state_catalog_write(struct pg *state, int64_t id,
                                                 struct wc_bytes entries, struct wc_error *err);

#endif
