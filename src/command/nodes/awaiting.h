#ifndef WALCAP_COMMAND_NODES_AWAITING_H
#define WALCAP_COMMAND_NODES_AWAITING_H

#include "config/settings.h"

/* position --wait: returns once each node has delivered all that its source has committed now. */
WC_MUST_CHECK enum wc_status await_nodes(const struct settings *settings, struct wc_error *err);

#endif
