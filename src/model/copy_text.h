/* COPY's text format, in which copied rows travel from any source to any destination. */
#ifndef WALCAP_MODEL_COPY_TEXT_H
#define WALCAP_MODEL_COPY_TEXT_H

#include "walfmt/tuple.h"

/* Appends one value, WF_TEXT or WF_NULL, without a separator. */
void copy_text_put_value(struct wc_buf *out, const struct wf_datum *value);

/* Appends a line. */
void copy_text_put_row(struct wc_buf *out, const struct wf_datum *row, size_t count);

/* Takes the first line off *lines. The values borrow from lines and from scratch. */
WC_MUST_CHECK enum wc_status copy_text_take_row(struct wc_bytes *lines, struct wf_datum *row,
                                                size_t count, struct wc_buf *scratch,
                                                struct wc_error *err);

#endif
