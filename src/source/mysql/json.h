/*
 * MySQL's binary JSON. A document is a type and a value. An array or object is a count, a size,
 * for an object an offset and a length for each key, and then a type and an offset for each value,
 * or the value itself if it fits there. Offsets have two bytes, or four in the large forms.
 */
#ifndef WALCAP_SOURCE_MYSQL_JSON_H
#define WALCAP_SOURCE_MYSQL_JSON_H

#include "wire.h"

enum { JSON_MAX_DEPTH = 200 };

/* bytes may go on past the value's end. */
struct json_value {
    uint8_t type;
    struct wc_bytes bytes;
};

struct json_container {
    bool is_object;
    size_t count;
    size_t width;
    struct wc_bytes bytes;
};

struct json_value binary_json_root(struct wc_bytes document);

/* False for a scalar, and for a container that is malformed. */
WC_MUST_CHECK bool binary_json_open(struct json_value value, struct json_container *out);

WC_MUST_CHECK bool binary_json_member(const struct json_container *container, size_t index,
                                      struct wc_bytes *key, struct json_value *value);

/* Appends what comes before a member's value. */
void binary_json_put_member_start(bool is_object, size_t index, struct wc_bytes key,
                                  struct wc_buf *out);

struct json_printer {
    struct wc_buf *out;
    size_t limit; /* of out: offsets that overlap could make it grow without bounds */
    unsigned depth;
};

WC_MUST_CHECK bool binary_json_print(struct json_printer *printer, struct json_value value);

#endif
