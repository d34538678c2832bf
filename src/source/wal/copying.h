/* A node's copy, and which of its changes that copy has already. */
#ifndef WALCAP_SOURCE_WAL_COPYING_H
#define WALCAP_SOURCE_WAL_COPYING_H

#include "delivery.h"

/* Before a node is made: whether its copy could be read. Changes nothing. */
WC_MUST_CHECK enum wc_status copying_check(const struct settings *settings, struct wc_error *err);

/* Before any copy, and after it. See copy_job_check_selection. */
WC_MUST_CHECK enum wc_status copying_check_selection(struct delivery *delivery,
                                                     struct wc_error *err);
WC_MUST_CHECK enum wc_status copying_note_selection(struct delivery *delivery,
                                                    struct wc_error *err);

bool copying_is_due(struct delivery *delivery);
WC_MUST_CHECK enum wc_status copying_run(struct delivery *delivery, struct wc_error *err);

/*
 * Before the stream goes on: marks as unfinished each table whose DDL would reach a later copy.
 * WC_NEW_SESSION if it had to read the WAL for that, which uses up saved and so ends the session.
 */
WC_MUST_CHECK enum wc_status copying_check_overlap(struct delivery *delivery, struct saved *saved,
                                                   struct wc_error *err);

/* Gives NULL once the node has passed every snapshot. It borrows the delivery's record. */
WC_MUST_CHECK enum wc_status
snapshot_filter_new(struct delivery *delivery, struct snapshot_filter **out, struct wc_error *err);
void snapshot_filter_free(struct snapshot_filter *filter);

/* Tells `walcap position` from where on the destination is consistent; UINT64_MAX in a copy. */
WC_MUST_CHECK enum wc_status copying_announce(struct delivery *delivery, uint64_t lsn,
                                              struct wc_error *err);

#endif
