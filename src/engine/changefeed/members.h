/* JSON, one level at a time. Numbers are never converted, so they keep every digit. */
#ifndef WALCAP_ENGINE_CHANGEFEED_MEMBERS_H
#define WALCAP_ENGINE_CHANGEFEED_MEMBERS_H

#include "walfmt/buf.h"

enum { JSON_MOST_DEPTH = 200 };

enum json_kind {
    JSON_NULL,
    JSON_FALSE,
    JSON_TRUE,
    JSON_NUMBER,
    JSON_STRING,
    JSON_ARRAY,
    JSON_OBJECT,
};

struct member {
    struct wc_bytes name; /* empty in an array; lent for the call */
    enum json_kind kind;
    struct wc_bytes raw;  /* as it stands in the input */
    struct wc_bytes text; /* a string's content, lent for the call; else raw */
};

typedef enum wc_status (*member_fn)(void *context, const struct member *member,
                                    struct wc_error *err);

/*
 * Calls visit for each member of json, which must be of kind JSON_ARRAY or JSON_OBJECT. Anything
 * malformed or too deep is WC_CORRUPT, and err gives the byte.
 */
WC_MUST_CHECK enum wc_status members_each(struct wc_bytes json, enum json_kind kind,
                                          member_fn visit, void *context, struct wc_error *err);

/* Refuses what yajl would let pass or replace: bytes that are not UTF-8, and half a character. */
WC_MUST_CHECK enum wc_status members_check_text(struct wc_bytes json, struct wc_error *err);

static inline bool
member_is(const struct member *member, const char *name)
{
    return wc_bytes_equal(member->name, wc_bytes_of(name));
}

/* For "%.*s": the start of someone's text. */
#define EXCERPT(bytes) (int)WC_MIN((bytes).len, (size_t)100), (const char *)(bytes).ptr

#endif
