#ifndef WALCAP_BASE_HEX_H
#define WALCAP_BASE_HEX_H

#include "walfmt/buf.h"

/* Appends the bytes that wc_buf_put_hex made text of. False if it is not such text. */
WC_MUST_CHECK bool hex_decode(const char *text, struct wc_buf *out);

#endif
