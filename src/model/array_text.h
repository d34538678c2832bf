/* PostgreSQL's text format of arrays. */
#ifndef WALCAP_MODEL_ARRAY_TEXT_H
#define WALCAP_MODEL_ARRAY_TEXT_H

#include "walfmt/buf.h"

/* Appends text as a quoted element of an array. */
void array_put_quoted(struct wc_bytes text, struct wc_buf *out);

#endif
