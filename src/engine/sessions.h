/* Starts a source's work over after each failure that may pass, with backoff. */
#ifndef WALCAP_ENGINE_SESSIONS_H
#define WALCAP_ENGINE_SESSIONS_H

#include "base/status.h"
#include "config/settings.h"
#include "model/source_id.h"

struct sessions {
    const struct settings *settings;
    struct status *status;
    enum wc_status (*run_one)(struct sessions *sessions, struct wc_error *err);

    /* run_one sets this. A server that was never reached is more likely mistyped than down. */
    bool reached;
    bool started; /* before that, whatever fails after a request to stop is no failure */
    struct source_id delivered; /* run_one sets this once it delivers from a PostgreSQL source */
};

enum wc_status sessions_run(struct sessions *sessions, struct wc_error *err);

#endif
