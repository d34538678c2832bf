#include "copy_text.h"

static const char escapes[256] = {['\\'] = '\\', ['\n'] = 'n', ['\r'] = 'r', ['\t'] = 't'};

void
copy_text_put_value(struct wc_buf *out, const struct wf_datum *value)
{
    if (value->form == WF_NULL) {
        wc_buf_puts(out, "\\N");
        return;
    }
    uint8_t *at = wc_buf_reserve(out, value->bytes.len * 2);
    for (size_t i = 0; i < value->bytes.len; i++) {
        uint8_t byte = value->bytes.ptr[i];
        if (WC_UNLIKELY(escapes[byte])) {
            *at++ = '\\';
            byte = (uint8_t)escapes[byte];
        }
        *at++ = byte;
    }
    wc_buf_end_at(out, at);
}

void
copy_text_put_row(struct wc_buf *out, const struct wf_datum *row, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (i > 0)
            wc_buf_putc(out, '\t');
        copy_text_put_value(out, &row[i]);
    }
    wc_buf_putc(out, '\n');
}

/* COPY TO writes no other escapes. scratch has room for the whole line, so it does not move. */
static struct wc_bytes
unescape(struct wc_bytes text, struct wc_buf *scratch)
{
    static const uint8_t meanings[256] = {
        ['b'] = '\b', ['f'] = '\f', ['n'] = '\n', ['r'] = '\r', ['t'] = '\t', ['v'] = '\v'};
    uint8_t *start = scratch->ptr + scratch->len;
    uint8_t *at = start;
    for (size_t i = 0; i < text.len; i++) {
        uint8_t byte = text.ptr[i];
        if (byte == '\\' && i + 1 < text.len) {
            byte = text.ptr[++i];
            byte = meanings[byte] ? meanings[byte] : byte;
        }
        *at++ = byte;
    }
    wc_buf_end_at(scratch, at);
    return (struct wc_bytes){start, (size_t)(at - start)};
}

enum wc_status
copy_text_take_row(struct wc_bytes *lines, struct wf_datum *row, size_t count,
                   struct wc_buf *scratch, struct wc_error *err)
{
    const uint8_t *at = lines->ptr;
    const uint8_t *end = memchr(at, '\n', lines->len);
    if (!end)
        return wc_fail(err, WC_CORRUPT, "a copied row has no end");
    scratch->len = 0;
    wc_buf_reserve(scratch, (size_t)(end - at));

    size_t taken = 0;
    for (; taken < count && at <= end; taken++) {
        const uint8_t *tab = memchr(at, '\t', (size_t)(end - at));
        struct wc_bytes text = {at, (size_t)((tab ? tab : end) - at)};
        at += text.len + 1;
        if (!memchr(text.ptr, '\\', text.len))
            row[taken] = (struct wf_datum){text, WF_TEXT};
        else if (text.len == 2 && text.ptr[1] == 'N')
            row[taken] = (struct wf_datum){.form = WF_NULL};
        else
            row[taken] = (struct wf_datum){unescape(text, scratch), WF_TEXT};
    }
    if (taken < count || at < end + (count > 0))
        return wc_fail(err, WC_CORRUPT, "a copied row does not have its table's %zu columns",
                       count);
    *lines = wc_bytes_after(*lines, (size_t)(end - lines->ptr) + 1);
    return WC_OK;
}
