/* Text from users and servers, made safe for a terminal, a log line or JSON. */
#ifndef WALCAP_BASE_PRINTABLE_H
#define WALCAP_BASE_PRINTABLE_H

#include "walfmt/buf.h"

/* How many of the first bytes of text are UTF-8. */
size_t printable_utf8_len(struct wc_bytes text);

static inline bool
printable_is_utf8(struct wc_bytes text)
{
    return printable_utf8_len(text) == text.len;
}

/* Appends text with "?" for each byte that is not UTF-8. */
void printable_put_utf8(struct wc_buf *out, const char *text);

/* The same, and with a space for each control character. */
void printable_put_line(struct wc_buf *out, const char *text);

#endif
