/* Turns a database's text into UTF-8. */
#ifndef WALCAP_BASE_ENCODING_H
#define WALCAP_BASE_ENCODING_H

#include <iconv.h>

#include "walfmt/buf.h"

struct encoding;

/* database is the server's name for its encoding, and override is --encoding or NULL. */
WC_MUST_CHECK enum wc_status encoding_find(const char *database, const char *override,
                                           const struct encoding **out, struct wc_error *err);

/* One for each thread. */
struct converter {
    const struct encoding *encoding;
    bool needed; /* false where the server has made sure that all text is UTF-8 */
    iconv_t iconv;
    struct wc_buf scratch;
};

void converter_open(struct converter *converter, const struct encoding *encoding);
void converter_close(struct converter *converter);

/* Converts what buf has from start on. On failure buf is as it was. */
WC_MUST_CHECK enum wc_status converter_convert(struct converter *converter, struct wc_buf *buf,
                                               size_t start, struct wc_error *err);

/* Whether bytes are text in that encoding. */
bool converter_accepts(struct converter *converter, struct wc_bytes bytes);

/* For patterns and logs: a name that does not convert stays as it is. The caller frees it. */
char *converter_name(struct converter *converter, const char *name);

/* The way back, for a name made of ASCII and of parts of such names. The caller frees it. */
char *converter_name_back(const struct converter *converter, const char *name);

#endif
