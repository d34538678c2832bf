#ifndef WALCAP_FORMAT_INTERNAL_H
#define WALCAP_FORMAT_INTERNAL_H

#include "walcap/format.h"

extern const struct format json_format;
extern const struct format test_decoding_format;
extern const struct format sql_format;

#define PUT_LITERAL(out, text) wc_buf_put(out, text, sizeof(text) - 1)

/* Labels are short and every buffer has slack, so one copy of a fixed size does for most. */
static inline void
put_label(struct wc_buf *out, const struct wc_buf *label)
{
    uint8_t *end = wc_buf_reserve(out, label->len);
    if (label->len <= WC_BUF_SLACK / 2)
        memcpy(end, label->ptr, WC_BUF_SLACK / 2);
    else if (label->len <= WC_BUF_SLACK)
        memcpy(end, label->ptr, WC_BUF_SLACK);
    else
        memcpy(end, label->ptr, label->len);
    out->len += label->len;
}

static inline bool
is_null(const struct column *column, const struct wf_datum *value)
{
    return value->form == WF_NULL ||
           (value->form == WF_ABSENT && !column->missing && !column->missing_error);
}

enum wc_status put_missing(struct encoder *encoder, const struct column *column,
                           struct wc_buf *out);

/* Appends the bare text of a value that is neither NULL nor unchanged. */
static inline enum wc_status
put_text(struct encoder *encoder, const struct column *column, const struct wf_datum *value,
         struct wc_buf *out)
{
    if (value->form == WF_PLAIN)
        return wf_value_print(&encoder->printer, column->type, value->bytes, out);
    if (value->form == WF_ABSENT)
        return put_missing(encoder, column, out);
    wc_buf_put(out, value->bytes.ptr, value->bytes.len);
    return WC_OK;
}

static inline enum wf_text_class
text_class(const struct column *column)
{
    return column->type->decoder ? column->type->decoder->text_class : WF_TEXT_ANY;
}

/* The same, lent until the next call. */
static inline enum wc_status
borrow_text(struct encoder *encoder, const struct column *column, const struct wf_datum *value,
            struct wc_bytes *text)
{
    *text = value->bytes;
    if (value->form == WF_TEXT ||
        (value->form == WF_PLAIN && text_class(column) == WF_TEXT_VERBATIM))
        return WC_OK;
    encoder->scratch.len = 0;
    WC_TRY(put_text(encoder, column, value, &encoder->scratch));
    *text = wc_buf_bytes(&encoder->scratch);
    return WC_OK;
}

/* Names the column in the printer's error. */
enum wc_status fail_in_column(struct encoder *encoder, const struct column *column);

#endif
