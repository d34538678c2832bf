/*
 * Turns a column's text into UTF-8. The servers' tables differ from iconv's and from each other's,
 * so the server is asked for each character when it is first met.
 */
#ifndef WALCAP_SOURCE_MYSQL_CHARSET_H
#define WALCAP_SOURCE_MYSQL_CHARSET_H

#include "walfmt/buf.h"

enum charset_kind { CHARSET_BINARY, CHARSET_UTF8, CHARSET_OTHER };

struct character {
    uint8_t len; /* 0 until it is known */
    uint8_t utf8[4];
};

struct charset {
    char *name;
    enum charset_kind kind;
    uint32_t max_len;                            /* of a character, in bytes */
    size_t (*character_len)(const uint8_t *two); /* NULL where each has max_len */
    struct character bytes[256];
    struct long_character *longer;
    struct charsets *all;
    struct charset *next;
};

/* Zero it, and set ask and context. */
struct charsets {
    /* Appends the UTF-8 of one character, or nothing if it is none. */
    enum wc_status (*ask)(void *context, const char *charset, struct wc_bytes character,
                          struct wc_buf *out, struct wc_error *err);
    void *context;
    struct charset *first;
    struct charset **of_collation;
    size_t collation_count;
};

void charsets_add(struct charsets *charsets, uint16_t collation, const char *name,
                  uint32_t max_len);

/* NULL for one that was not added. */
struct charset *charsets_find(const struct charsets *charsets, uint64_t collation);
struct charset *charsets_find_named(const struct charsets *charsets, const char *name);
void charsets_free(struct charsets *charsets);

/* Appends text as UTF-8. Binary text must be that already. */
WC_MUST_CHECK enum wc_status charset_convert(struct charset *charset, struct wc_bytes text,
                                             struct wc_buf *out, struct wc_error *err);

/* A NUL is a character like any other. */
WC_MUST_CHECK enum wc_status charset_check_utf8(struct wc_bytes text, struct wc_error *err);

#endif
