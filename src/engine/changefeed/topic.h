/* The name of a changefeed's topic: TABLE, or with full_table_name DATABASE.SCHEMA.TABLE in SQL. */
#ifndef WALCAP_ENGINE_CHANGEFEED_TOPIC_H
#define WALCAP_ENGINE_CHANGEFEED_TOPIC_H

#include "envelope.h"

/* The last dotted part, without any quotes. It is in topic or in room, which is emptied first. */
const char *topic_table(const char *topic, struct wc_buf *room);

/* A Kafka sink writes what Kafka does not allow in a name by its code point: ! is _u0021_. */
void topic_unescape(const char *topic, char out[TOPIC_SIZE]);

#endif
