/* How a format hands keyed messages to a broker's sink. */
#ifndef WALCAP_FORMAT_MESSAGE_H
#define WALCAP_FORMAT_MESSAGE_H

#include "format.h"

#define DEFAULT_TOPIC_PREFIX "walcap"

/* Where a message has this header, its value chooses the partition in the key's place. */
#define PARTITION_HEADER "walcap.partition-by"

/* A NULL ptr is a null key or value, or no header. A null key goes to partition 0. */
struct message {
    struct wc_bytes topic;
    struct wc_bytes key;
    struct wc_bytes value;
    struct wc_bytes header_name;
    struct wc_bytes header_value;
    const char *table; /* for errors, in UTF-8 */

    /* A barrier: each partition gets it, after all earlier messages and before all later ones. */
    bool every_partition;
    bool only_own_topics; /* of a barrier that need not follow the messages of other topics */
    struct wc_bytes other_topics; /* of a barrier that spans several, with spaces between */
};

/* Frames it, converting key, value and header to UTF-8. On failure the printer's err is set. */
WC_MUST_CHECK enum wc_status message_put(struct encoder *encoder, const struct message *message,
                                         struct wc_buf *out);

/* Takes the first of what message_put framed, which out then points into. */
void message_take(struct wc_bytes *framed, struct message *out);

/*
 * Appends the topic for a table's changes: PREFIX.SCHEMA.TABLE, with _ for each character that
 * Kafka does not allow, cut at its longest. With a NULL shape, that for logical messages.
 */
void message_put_topic(const struct format_choice *choice, const struct shape *shape,
                       struct wc_buf *out);

#endif
