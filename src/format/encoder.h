/* What formats are written with: labels made ahead of time, values as text, and warnings. */
#ifndef WALCAP_FORMAT_ENCODER_H
#define WALCAP_FORMAT_ENCODER_H

#include <stdatomic.h>

#include "format.h"

/* Reads on, off and their like. */
WC_MUST_CHECK bool parse_switch(const char *text, bool *value);

#define PUT_LITERAL(out, text) wc_buf_put(out, text, sizeof(text) - 1)

/*
 * A label is text that a format's prepare made for a shape or a column. Labels are short and every
 * buffer has slack, so one copy of a fixed size does for most.
 */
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

/*
 * A label can hold several pieces. It then starts with struct pieces, followed by a struct of the
 * format's own, which is piece PIECE_PLAN, and then by texts.
 */
enum { PIECE_PLAN, MOST_PIECES = 13 };

struct pieces {
    uint32_t bounds[MOST_PIECES + 1];
    _Alignas(8) atomic_uint warned; /* the one part that changes */
};

void pieces_start(struct wc_buf *label, const void *plan, size_t size);

/* Ends the piece of that index, which is all that was appended since the piece before. */
void piece_end(struct wc_buf *label, unsigned index);

static inline const void *
plan_of(const struct wc_buf *label)
{
    return label->ptr + sizeof(struct pieces);
}

static inline struct wc_bytes
piece(const struct wc_buf *label, unsigned index)
{
    const uint32_t *bounds = ((const struct pieces *)(const void *)label->ptr)->bounds;
    return (struct wc_bytes){label->ptr + bounds[index], bounds[index + 1] - bounds[index]};
}

static inline void
put_piece(struct wc_buf *out, const struct wc_buf *label, unsigned index)
{
    struct wc_bytes bytes = piece(label, index);
    put_label(out, &(struct wc_buf){.ptr = (uint8_t *)bytes.ptr, .len = bytes.len});
}

/* Logs the warning once in a process. Too slow for each row, so ask is_first_time before. */
void warn_once(const struct shape *shape, const char *warning);

/* Whether this is the first call with that label of pieces and that number, which is below 32. */
static inline bool
is_first_time(const struct wc_buf *label, unsigned number)
{
    atomic_uint *warned = &((struct pieces *)(void *)label->ptr)->warned;
    unsigned bit = 1U << number;
    return !(atomic_load_explicit(warned, memory_order_relaxed) & bit) &&
           !(atomic_fetch_or(warned, bit) & bit);
}

/* Closes a list in which each member is followed by a comma. */
static inline void
close_list(struct wc_buf *out, char bracket)
{
    out->len -= out->ptr[out->len - 1] == ',';
    wc_buf_putc(out, bracket);
}

static inline bool
is_null(const struct column *column, const struct wf_datum *value)
{
    return value->form == WF_NULL ||
           (value->form == WF_ABSENT && !column->def->missing && !column->missing_error);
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

enum wc_status fail_for_unrepeated_key(struct encoder *encoder, const struct column *column);

/* Names the column in the printer's error. */
enum wc_status fail_in_column(struct encoder *encoder, const struct column *column);

#endif
