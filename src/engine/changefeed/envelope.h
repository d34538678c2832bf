/*
 * A changefeed's JSON in the wrapped envelope:
 *
 *     {"after": {...} or null, "before": ..., "key": [...], "topic": "...", "updated": "STAMP"}
 *     {"resolved": "STAMP"}
 *     {"payload": [ROW, ...], "length": N}      only as a webhook's body
 *
 * Anything else is WC_CORRUPT.
 */
#ifndef WALCAP_ENGINE_CHANGEFEED_ENVELOPE_H
#define WALCAP_ENGINE_CHANGEFEED_ENVELOPE_H

#include "base/json_reader.h"
#include "stamp.h"

enum { TOPIC_SIZE = 512 };

/* The bytes are JSON within the input, and empty for what is absent or null. */
struct envelope {
    bool is_resolved;
    bool has_diff; /* it has "before", if only as null */
    struct stamp stamp;
    char topic[TOPIC_SIZE];
    struct wc_bytes key;
    struct wc_bytes before;
    struct wc_bytes after;
};

WC_MUST_CHECK enum wc_status envelope_parse(struct wc_bytes json, struct envelope *out,
                                            struct wc_error *err);

typedef enum wc_status (*envelope_fn)(void *context, const struct envelope *envelope,
                                      struct wc_error *err);

/* Visits each row of a webhook's body, or its resolved timestamp. err names the row. */
WC_MUST_CHECK enum wc_status envelope_parse_body(struct wc_bytes json, envelope_fn visit,
                                                 void *context, struct wc_error *err);

#endif
