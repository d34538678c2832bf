/* How a format hands keyed messages to a broker's sink. */
#ifndef WALCAP_MESSAGE_H
#define WALCAP_MESSAGE_H

#include "walcap/format.h"

/* A NULL ptr is a null key or value, or no header. */
struct message {
    struct wc_bytes topic;
    struct wc_bytes key;
    struct wc_bytes value;
    struct wc_bytes header_name;
    struct wc_bytes header_value;
    const char *table;    /* for errors, in UTF-8 */
    bool every_partition; /* else the key chooses one */
};

/* Frames it, converting key, value and header to UTF-8. On failure the printer's err is set. */
WC_MUST_CHECK enum wc_status message_put(struct encoder *encoder, const struct message *message,
                                         struct wc_buf *out);

/* Appends the topic for a table's changes. */
void message_put_topic(const struct format_choice *choice, const struct shape *shape,
                       struct wc_buf *out);

#endif
