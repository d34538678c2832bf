#ifndef WALCAP_JSON_H
#define WALCAP_JSON_H

#include "walfmt/buf.h"

/* Appends UTF-8 text as a JSON string, quoted and escaped. */
void json_put_string(struct wc_buf *out, struct wc_bytes text);

/* The same without vector instructions. */
void json_put_string_portable(struct wc_buf *out, struct wc_bytes text);

#endif
