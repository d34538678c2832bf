/* Hands changes whose values are text to a pipeline of their own. For one thread. */
#ifndef WALCAP_ENGINE_PACKER_H
#define WALCAP_ENGINE_PACKER_H

#include "pipeline.h"

/* UTF-8, which is that of most. */
const struct encoding *packer_encoding(void);

WC_MUST_CHECK enum wc_status packer_start(const struct settings *settings, struct status *status,
                                          const struct format_choice *choice,
                                          const struct encoding *encoding, struct sink *sink,
                                          struct pipeline **out, struct wc_error *err);

/* Copies the change, and holds its tables until it is written. */
WC_MUST_CHECK enum wc_status packer_put(struct pipeline *pipeline, struct status *status,
                                        const struct change *change, struct wc_error *err);

/* Between transactions: makes all that was put durable, and sets out's offset and check. */
WC_MUST_CHECK enum wc_status packer_sync(struct pipeline *pipeline, struct sink *sink,
                                         struct bound_output *out, struct wc_error *err);

#endif
