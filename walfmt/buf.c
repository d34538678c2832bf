#include "walfmt/buf.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void
wc_buf_grow(struct wc_buf *buf, size_t more)
{
    buf->cap = WC_MAX(buf->len + more + 1, buf->cap * 2);
    buf->ptr = wc_realloc(buf->ptr, buf->cap + WC_BUF_SLACK);
}

void
wc_buf_free(struct wc_buf *buf)
{
    free(buf->ptr);
    *buf = (struct wc_buf){0};
}

void
wc_buf_put_uint(struct wc_buf *buf, uint64_t value)
{
    char digits[20];
    size_t first = sizeof digits;
    do {
        digits[--first] = (char)('0' + value % 10);
        value /= 10;
    } while (value > 0);
    wc_buf_put(buf, digits + first, sizeof digits - first);
}

void
wc_buf_put_int(struct wc_buf *buf, int64_t value)
{
    if (value < 0)
        wc_buf_putc(buf, '-');
    wc_buf_put_uint(buf, value < 0 ? 0 - (uint64_t)value : (uint64_t)value);
}

void
wc_buf_put_hex(struct wc_buf *buf, struct wc_bytes bytes)
{
    uint8_t *out = wc_buf_reserve(buf, bytes.len * 2);
    for (size_t i = 0; i < bytes.len; i++) {
        out[i * 2] = (uint8_t) "0123456789abcdef"[bytes.ptr[i] >> 4];
        out[i * 2 + 1] = (uint8_t) "0123456789abcdef"[bytes.ptr[i] & 15];
    }
    buf->len += bytes.len * 2;
}

static void
put_upper_hex(struct wc_buf *buf, uint32_t value)
{
    size_t digits = (size_t)(35 - __builtin_clz(value | 1)) / 4;
    uint8_t *out = wc_buf_reserve(buf, digits);
    for (size_t i = digits; i-- > 0; value >>= 4)
        out[i] = (uint8_t) "0123456789ABCDEF"[value & 15];
    buf->len += digits;
}

void
wc_buf_put_lsn(struct wc_buf *buf, uint64_t lsn)
{
    put_upper_hex(buf, (uint32_t)(lsn >> 32));
    wc_buf_putc(buf, '/');
    put_upper_hex(buf, (uint32_t)lsn);
}

void
wc_buf_printf(struct wc_buf *buf, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    size_t len = (size_t)vsnprintf(NULL, 0, format, args);
    va_end(args);

    va_start(args, format);
    vsnprintf((char *)wc_buf_reserve(buf, len + 1), len + 1, format, args);
    va_end(args);
    buf->len += len;
}
