/* Parses the value of a message in walcap's json. Needs no broker. */
#ifndef WALCAP_SOURCE_KAFKA_EVENT_H
#define WALCAP_SOURCE_KAFKA_EVENT_H

#include "model/definition.h"
#include "walcap/change.h"

enum { EVENT_DEEPEST = 16, EVENT_MOST_COLUMNS = 4096, EVENT_LARGEST_SCHEMA = 16 << 20 };

/* A column's name and its text, which is t or f for a boolean. */
struct member {
    struct wc_bytes name;
    struct wf_datum value;
    bool is_boolean;
};

struct members {
    struct member *items;
    size_t count;
    bool present;
};

struct event {
    enum change_op op; /* a rekey is an update */
    unsigned flags;
    bool is_barrier; /* every partition has it */
    struct transaction transaction;
    uint64_t seq;
    struct wc_bytes schema;
    struct wc_bytes table;
    struct wc_bytes whole;  /* the message */
    struct wc_bytes unread; /* of a cascade: see CHANGE_CASCADED's prefix; the caller's to set */
    struct members key;
    struct members row; /* those of "new", and as WF_EXTERNAL of "unchanged" */
    struct table_def
        *definitions[2]; /* of a schema change: before and after, of which one may be NULL */
};

struct event_parser;

struct event_parser *event_parser_new(void);
void event_parser_free(struct event_parser *parser);

/* Whether it starts as walcap's json does, and no changefeed's. */
bool event_is_walcaps(struct wc_bytes value);

/* *out points into value and parser, until the next call. Bad input is WC_CORRUPT. */
WC_MUST_CHECK enum wc_status event_read(struct event_parser *parser, struct wc_bytes value,
                                        const struct event **out, struct wc_error *err);

#endif
