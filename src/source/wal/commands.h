/* The work behind the subcommands that capture. */
#ifndef WALCAP_SOURCE_WAL_COMMANDS_H
#define WALCAP_SOURCE_WAL_COMMANDS_H

#include "base/status.h"
#include "config/settings.h"
#include "postgres/server.h"

/* Each returns WC_OK, WC_USAGE (exit 2) or a failure (exit 1), and leaves logging err to main. */
enum wc_status capture_run(const struct settings *settings, struct status *status,
                           struct wc_error *err);
enum wc_status capture_decode(const struct settings *settings, struct status *status,
                              struct wc_error *err);
enum wc_status capture_undo(const struct settings *settings, struct wc_error *err);
enum wc_status node_init(const struct settings *settings, struct wc_error *err);
enum wc_status node_reset(const struct settings *settings, struct wc_error *err);
enum wc_status node_drop(const struct settings *settings, struct wc_error *err);

/* What run warns of at start-up, among the tables that settings select. */
enum finding_kind {
    FINDING_NO_MATCH,
    FINDING_UNLOGGED,
    FINDING_NO_KEY,
    FINDING_NO_DECODER,
    FINDING_KINDS,
};

typedef void (*finding_fn)(void *context, enum finding_kind kind, const char *problem,
                           const char *remedy);

/* Reads the source's present catalog and reports each finding. Changes nothing. */
enum wc_status survey_source(struct pg *source, const struct server *server,
                             const struct settings *settings, finding_fn report, void *context,
                             struct wc_error *err);

#endif
