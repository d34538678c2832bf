/* The names that PostgreSQL allows a replication slot. */
#ifndef WALCAP_CONFIG_SLOT_NAME_H
#define WALCAP_CONFIG_SLOT_NAME_H

#include "walfmt/base.h"

enum { SLOT_NAME_SIZE = 64 };

/* WC_USAGE unless PostgreSQL allows the name, which then needs no escaping. */
WC_MUST_CHECK enum wc_status slot_check_name(const char *name, struct wc_error *err);

#endif
