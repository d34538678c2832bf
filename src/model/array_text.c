#include "array_text.h"

void
array_put_quoted(struct wc_bytes text, struct wc_buf *out)
{
    uint8_t *at = wc_buf_reserve(out, 2 * text.len + 2);
    *at++ = '"';
    for (size_t i = 0; i < text.len; i++) {
        if (text.ptr[i] == '"' || text.ptr[i] == '\\')
            *at++ = '\\';
        *at++ = text.ptr[i];
    }
    *at++ = '"';
    wc_buf_end_at(out, at);
}
