/* The webhook's public keys and revoked tokens. Users write these tables, and walcap reads them. */
#ifndef WALCAP_STATE_JWT_TABLES_H
#define WALCAP_STATE_JWT_TABLES_H

#include "model/own_tables.h"
#include "staging.h"

WC_MUST_CHECK enum wc_status jwt_tables_create(struct staging *staging, struct wc_error *err);

/* Gives take_key each key's name and PEM, and adds the ids of the revoked tokens to revoked. */
WC_MUST_CHECK enum wc_status jwt_tables_read(struct staging *staging, db_row_fn take_key,
                                             void *context, struct string_list *revoked,
                                             struct wc_error *err);

#endif
