/* Where a command delivers, by --output, --target and --format: the same for every source. */
#ifndef WALCAP_ENGINE_DESTINATION_H
#define WALCAP_ENGINE_DESTINATION_H

#include "base/status.h"
#include "format/format.h"

enum outlet_kind { OUTLET_OUTPUT, OUTLET_KAFKA, OUTLET_SQL };

enum outlet_kind outlet_kind(const struct settings *settings);

/* Refuses flags that contradict each other, and an output that cannot be written. */
WC_MUST_CHECK enum wc_status outlet_choose_format(const struct settings *settings,
                                                  struct format_choice *out, struct wc_error *err);

/* What a node binds, with an offset of -1. A SQL target is asked for its name. */
WC_MUST_CHECK enum wc_status outlet_name(const struct settings *settings,
                                         const struct format_choice *choice,
                                         struct bound_output *out, struct wc_error *err);

bool bound_output_equal(const struct bound_output *a, const struct bound_output *b);

/* Makes wanted go on from bound if they are the same. Refuses another, unless that is allowed. */
WC_MUST_CHECK enum wc_status outlet_resume(const struct settings *settings, int64_t node,
                                           const struct bound_output *bound,
                                           struct bound_output *wanted, struct wc_error *err);

struct outlet_config {
    const struct settings *settings;
    struct status *status;
    int64_t node;
    const struct format_choice *choice;
    const struct encoding *encoding; /* of the changes' text */
    const struct bound_output *resume;
    const char *spill_dir;
    bool timeline_changed;
    bool source_is_postgresql;
    const struct source_id *source_id; /* of such a source, with its slot as the reader */
};

WC_MUST_CHECK enum wc_status outlet_open(const struct outlet_config *config, struct sink **out,
                                         struct wc_error *err);

#endif
