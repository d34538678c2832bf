/* A growing byte buffer. All zeros is an empty one; setting len to 0 keeps the memory for reuse. */
#ifndef WALFMT_BUF_H
#define WALFMT_BUF_H

#include "walfmt/base.h"

/* Bytes past any reserved room that may be read or written, so that copies can be whole vectors. */
enum { WC_BUF_SLACK = 64 };

struct wc_buf {
    uint8_t *ptr;
    size_t len;
    size_t cap;
};

void wc_buf_grow(struct wc_buf *buf, size_t more);
void wc_buf_free(struct wc_buf *buf);

/* Returns the end of buf, with room for more bytes. The caller writes them and adds to len. */
static inline uint8_t *
wc_buf_reserve(struct wc_buf *buf, size_t more)
{
    if (WC_UNLIKELY(buf->cap - buf->len <= more))
        wc_buf_grow(buf, more);
    return buf->ptr + buf->len;
}

/* Makes end, which is within the reserved room, the end of buf. */
static inline void
wc_buf_end_at(struct wc_buf *buf, const uint8_t *end)
{
    buf->len = (size_t)(end - buf->ptr);
}

static inline void
wc_buf_put(struct wc_buf *buf, const void *bytes, size_t len)
{
    uint8_t *end = wc_buf_reserve(buf, len);
    if (len > 0)
        memcpy(end, bytes, len);
    buf->len += len;
}

static inline void
wc_buf_putc(struct wc_buf *buf, char c)
{
    *wc_buf_reserve(buf, 1) = (uint8_t)c;
    buf->len++;
}

static inline void
wc_buf_puts(struct wc_buf *buf, const char *text)
{
    wc_buf_put(buf, text, strlen(text));
}

static inline struct wc_bytes
wc_buf_bytes(const struct wc_buf *buf)
{
    return (struct wc_bytes){buf->ptr, buf->len};
}

/* The contents as a C string, valid until buf changes. */
static inline char *
wc_buf_text(struct wc_buf *buf)
{
    *wc_buf_reserve(buf, 1) = 0;
    return (char *)buf->ptr;
}

/* Decimal digits, without printf. */
void wc_buf_put_uint(struct wc_buf *buf, uint64_t value);
void wc_buf_put_int(struct wc_buf *buf, int64_t value);

/* Two lower-case digits a byte. */
void wc_buf_put_hex(struct wc_buf *buf, struct wc_bytes bytes);

/* An LSN as PostgreSQL prints it, without printf. */
void wc_buf_put_lsn(struct wc_buf *buf, uint64_t lsn);

/* Too slow for anything done per row. */
WC_PRINTF(2, 3) void wc_buf_printf(struct wc_buf *buf, const char *format, ...);

#endif
