/* JSON strings, escaped as PostgreSQL escapes them. Bytes above ASCII pass unchanged. */
#ifndef WALFMT_JSON_H
#define WALFMT_JSON_H

#include "walfmt/buf.h"

/* Appends text in double quotes. text must not be inside out. */
void wf_json_put_string(struct wc_buf *out, struct wc_bytes text);

/* The same without vector instructions, which is what machines without SSE2 run. */
void wf_json_put_string_portable(struct wc_buf *out, struct wc_bytes text);

#endif
