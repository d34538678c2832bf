/* Does on the target what the source's foreign keys did, for a record of CHANGE_CASCADED. */
#ifndef WALCAP_DESTINATION_SQL_PROPAGATE_H
#define WALCAP_DESTINATION_SQL_PROPAGATE_H

#include "connection.h"

/* In the open transaction, after all earlier rows. */
WC_MUST_CHECK enum wc_status propagate(struct connection *connection, const struct record *record,
                                       bool dlq_in_use, struct wc_error *err);

/* The same for records that follow the same keys. */
uint64_t propagate_digest(const struct record *record);

/* A between_batches_fn: makes the indexes that the record's cascades need. */
WC_MUST_CHECK enum wc_status propagate_prepare(struct connection *connection, void *record,
                                               struct wc_error *err);

#endif
