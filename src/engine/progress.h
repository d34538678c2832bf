/* Shows how catching up goes: a bar on a terminal, and otherwise a log line now and then. */
#ifndef WALCAP_ENGINE_PROGRESS_H
#define WALCAP_ENGINE_PROGRESS_H

#include "base/status.h"
#include "config/settings.h"

struct progress;

/* Borrows status until progress_stop. *out is NULL when settings ask for no progress. */
WC_MUST_CHECK enum wc_status progress_start(const struct settings *settings,
                                            const struct status *status, struct progress **out,
                                            struct wc_error *err);
void progress_stop(struct progress *progress);

#endif
