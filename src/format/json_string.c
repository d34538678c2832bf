#include "walcap/json.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

/* Room is reserved a piece at a time, so that a huge value does not claim six times its size. */
enum { PIECE = 1 << 16, LONGEST_ESCAPE = 6 };

static inline uint8_t *
put_byte(uint8_t *to, uint8_t byte)
{
    static const char letters[0x20] = {
        ['\b'] = 'b', ['\t'] = 't', ['\n'] = 'n', ['\f'] = 'f', ['\r'] = 'r'};
    if (byte >= 0x20) {
        *to = '\\';
        to += byte == '"' || byte == '\\';
        *to = byte;
        return to + 1;
    }
    to[0] = '\\';
    to[1] = (uint8_t)letters[byte];
    if (to[1])
        return to + 2;
    to[1] = 'u';
    to[2] = to[3] = '0';
    to[4] = (uint8_t)('0' + (byte >> 4));
    to[5] = (uint8_t) "0123456789abcdef"[byte & 15];
    return to + LONGEST_ESCAPE;
}

static uint8_t *
escape_portable(uint8_t *to, const uint8_t *from, const uint8_t *end)
{
    while (from < end)
        to = put_byte(to, *from++);
    return to;
}

#ifdef __SSE2__
/* Copies a whole vector, then keeps only the bytes before the first that needs escaping. */
static uint8_t *
escape_fast(uint8_t *to, const uint8_t *from, const uint8_t *end)
{
    while (end - from >= 16) {
        __m128i bytes = _mm_loadu_si128((const __m128i *)from);
        __m128i control = _mm_cmpeq_epi8(_mm_min_epu8(bytes, _mm_set1_epi8(0x1F)), bytes);
        __m128i quote = _mm_cmpeq_epi8(bytes, _mm_set1_epi8('"'));
        __m128i backslash = _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\\'));
        int found = _mm_movemask_epi8(_mm_or_si128(control, _mm_or_si128(quote, backslash)));
        _mm_storeu_si128((__m128i *)to, bytes);
        int clean = found ? __builtin_ctz((unsigned)found) : 16;
        to += clean;
        from += clean;
        if (found)
            to = put_byte(to, *from++);
    }
    return escape_portable(to, from, end);
}
#else
#define escape_fast escape_portable
#endif

static inline void
put_string(struct wc_buf *out, struct wc_bytes text,
           uint8_t *(*escape)(uint8_t *, const uint8_t *, const uint8_t *))
{
    wc_buf_putc(out, '"');
    while (text.len > 0) {
        size_t len = WC_MIN(text.len, PIECE);
        uint8_t *end = escape(wc_buf_reserve(out, len * LONGEST_ESCAPE), text.ptr, text.ptr + len);
        out->len = (size_t)(end - out->ptr);
        text = wc_bytes_after(text, len);
    }
    wc_buf_putc(out, '"');
}

void
json_put_string(struct wc_buf *out, struct wc_bytes text)
{
    put_string(out, text, escape_fast);
}

void
json_put_string_portable(struct wc_buf *out, struct wc_bytes text)
{
    put_string(out, text, escape_portable);
}
