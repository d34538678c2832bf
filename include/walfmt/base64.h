#ifndef WALFMT_BASE64_H
#define WALFMT_BASE64_H

#include "walfmt/buf.h"

/* With padding and without line breaks. */
void wf_put_base64(struct wc_buf *out, struct wc_bytes bytes);

#endif
