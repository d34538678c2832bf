/* What follows a failure on the target, by --max-retries and the flags of backoff. */
#ifndef WALCAP_DESTINATION_SQL_RETRY_H
#define WALCAP_DESTINATION_SQL_RETRY_H

#include "delivery.h"

/* After a WC_RETRY and connection_abort: sleeps before one more, or gives what ends the run. */
WC_MUST_CHECK enum wc_status retry_wait(const struct connection *connection,
                                        const _Atomic bool *abandoned, int64_t *retries,
                                        struct wc_error *err);

/* Retries until the batch is committed. status is the first attempt's, or WC_RUN_ALONE if none. */
WC_MUST_CHECK enum wc_status retry_delivery(struct delivery *delivery, enum wc_status status,
                                            struct wc_error *err);

#endif
