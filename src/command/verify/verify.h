#ifndef WALCAP_COMMAND_VERIFY_VERIFY_H
#define WALCAP_COMMAND_VERIFY_VERIFY_H

#include "config/settings.h"

/* Prints how the target differs from the source. A failure means that it could not tell. */
WC_MUST_CHECK enum wc_status verify(const struct settings *settings, bool *differ,
                                    struct wc_error *err);

#endif
