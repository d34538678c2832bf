/* What must hold before a slot is read. Each refusal says how to put it right. */
#ifndef WALCAP_SOURCE_PGLOGICAL_READINESS_H
#define WALCAP_SOURCE_PGLOGICAL_READINESS_H

#include "publisher.h"

/* Adds to err how to go on when the slot cannot give the node's changes. */
enum wc_status readiness_advise_new_start(const struct publisher *publisher, struct wc_error *err);

/* The publication and the slot exist, and the slot is free. Warns of what is not published. */
WC_MUST_CHECK enum wc_status readiness_check(struct publisher *publisher, struct wc_error *err);

/* Names the columns that are not published. For pglogical, a target must generate such a one. */
WC_MUST_CHECK enum wc_status readiness_check_columns(struct publisher *publisher,
                                                     struct wc_error *err);

/* The same, without naming them again. */
WC_MUST_CHECK enum wc_status readiness_check_generated(struct publisher *publisher,
                                                       struct wc_error *err);

/* Claims the node's position, which is the slot's own for a new node. */
WC_MUST_CHECK enum wc_status readiness_find_start(struct publisher *publisher, struct feed *feed,
                                                  uint64_t *position, struct wc_error *err);

/* The server would silently start at the slot's position, if that is later. Gives that. */
WC_MUST_CHECK enum wc_status readiness_check_no_gap(struct publisher *publisher, uint64_t position,
                                                    uint64_t *confirmed, struct wc_error *err);

#endif
