/* What walfmt borrows from PostgreSQL's libpgcommon, so that the results are the server's own. */
#ifndef WALFMT_PGCOMMON_H
#define WALFMT_PGCOMMON_H

#include "walfmt/buf.h"

/* True when packed expands to exactly size bytes. */
WC_MUST_CHECK bool wf_pglz_expand(struct wc_bytes packed, uint8_t *out, size_t size);

/* The shortest digits that read back as value, or NaN, Infinity or -Infinity. */
void wf_put_float4(struct wc_buf *out, float value);
void wf_put_float8(struct wc_buf *out, double value);

#endif
