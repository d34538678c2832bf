/* Floats as PostgreSQL prints them: the shortest text that reads back as the same value. */
#ifndef WALFMT_FLOATS_H
#define WALFMT_FLOATS_H

#include "walfmt/buf.h"

void wf_put_float4(struct wc_buf *out, float value);
void wf_put_float8(struct wc_buf *out, double value);

#endif
