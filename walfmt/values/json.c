#include "walfmt/json.h"

#include "../digits.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

enum { MAX_ESCAPE = 6 };

/* Copies the leading bytes that need no escape, perhaps more, and returns how many those are. */
typedef size_t (*copy_plain_fn)(uint8_t *to, const uint8_t *from, size_t len);

static inline size_t
copy_plain_bytes(uint8_t *to, const uint8_t *from, size_t len)
{
    size_t i = 0;
    for (; i < len && from[i] >= ' ' && from[i] != '"' && from[i] != '\\'; i++)
        to[i] = from[i];
    return i;
}

/* The lowest set bit is in the first byte of word that needs an escape. */
static inline uint64_t
find_escapes(uint64_t word)
{
    const uint64_t ones = UINT64_MAX / 255;
    uint64_t borrows =
        (word - ones * ' ') | ((word ^ ones * '"') - ones) | ((word ^ ones * '\\') - ones);
    return borrows & ~word & ones * 0x80;
}

/* In this and the next, the last step overlaps the one before, so that nothing is over-read. */
static inline size_t
copy_plain_words(uint8_t *to, const uint8_t *from, size_t len)
{
    if (len < sizeof(uint64_t))
        return copy_plain_bytes(to, from, len);

    size_t last = len - sizeof(uint64_t);
    for (size_t i = 0;; i = WC_MIN(i + sizeof(uint64_t), last)) {
        uint64_t word = wc_load_u64(from + i);
        memcpy(to + i, &word, sizeof word);
        uint64_t found = find_escapes(word);
        if (found)
            return i + (size_t)__builtin_ctzll(found) / 8;
        if (i == last)
            return len;
    }
}

static inline size_t
copy_plain_vectors(uint8_t *to, const uint8_t *from, size_t len)
{
#ifdef __SSE2__
    if (len >= sizeof(__m128i)) {
        size_t last = len - sizeof(__m128i);
        for (size_t i = 0;; i = WC_MIN(i + sizeof(__m128i), last)) {
            __m128i bytes = _mm_loadu_si128((const void *)(from + i));
            _mm_storeu_si128((void *)(to + i), bytes);
            __m128i controls = _mm_cmpeq_epi8(_mm_min_epu8(bytes, _mm_set1_epi8(' ' - 1)), bytes);
            __m128i marks = _mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8('"')),
                                         _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\\')));
            unsigned found = (unsigned)_mm_movemask_epi8(_mm_or_si128(controls, marks));
            if (found)
                return i + (size_t)__builtin_ctz(found);
            if (i == last)
                return len;
        }
    }
#endif
    return copy_plain_words(to, from, len);
}

static inline uint8_t *
write_escape(uint8_t *at, uint8_t c)
{
    static const uint8_t letters['\\' + 1] = {
        ['\b'] = 'b', ['\f'] = 'f', ['\n'] = 'n',  ['\r'] = 'r',
        ['\t'] = 't', ['"'] = '"',  ['\\'] = '\\',
    };
    *at++ = '\\';
    if (letters[c]) {
        *at++ = letters[c];
        return at;
    }
    *at++ = 'u';
    return wf_write_hex(wf_write_2_digits(at, 0), &c, 1, 'a');
}

/* Text is taken in slices, so that room for the worst case is never much. */
__attribute__((always_inline)) static inline void
put_string(struct wc_buf *out, struct wc_bytes text, copy_plain_fn copy_plain)
{
    enum { SLICE = 4096 };
    size_t done = 0;
    uint8_t *at = wc_buf_reserve(out, WC_MIN(text.len, SLICE) * MAX_ESCAPE + 2);
    *at++ = '"';
    for (;;) {
        size_t end = WC_MIN(text.len, done + SLICE);
        while (done < end) {
            size_t plain = copy_plain(at, text.ptr + done, end - done);
            at += plain;
            done += plain;
            if (done < end)
                at = write_escape(at, text.ptr[done++]);
        }
        if (done == text.len)
            break;
        wc_buf_end_at(out, at);
        at = wc_buf_reserve(out, SLICE * MAX_ESCAPE + 1);
    }
    *at++ = '"';
    wc_buf_end_at(out, at);
}

void
wf_json_put_string(struct wc_buf *out, struct wc_bytes text)
{
    put_string(out, text, copy_plain_vectors);
}

void
wf_json_put_string_portable(struct wc_buf *out, struct wc_bytes text)
{
    put_string(out, text, copy_plain_words);
}
