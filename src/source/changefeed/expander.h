/* Undoes gzip or zstd in pieces, so that what comes out can be refused before it is all there. */
#ifndef WALCAP_SOURCE_CHANGEFEED_EXPANDER_H
#define WALCAP_SOURCE_CHANGEFEED_EXPANDER_H

#include "storage/store.h"

enum packing { PACKED_NOT, PACKED_GZIP, PACKED_ZSTD };

struct expander;

struct expander *expander_new(enum packing packing, store_bytes_fn take, void *context);
void expander_free(struct expander *expander);

/* A store_bytes_fn. Damage is WC_CORRUPT. */
WC_MUST_CHECK enum wc_status expander_push(void *expander, struct wc_bytes bytes,
                                           struct wc_error *err);

/* WC_CORRUPT if the input was cut short. */
WC_MUST_CHECK enum wc_status expander_finish(const struct expander *expander, struct wc_error *err);

#endif
