/* The ltree extension: ltree, lquery and ltxtquery. */
#include "query_tree.h"

enum {
    MATCH_PREFIX = 0x01,
    MATCH_ANY_CASE = 0x02,
    MATCH_WORDS = 0x04,
    NEGATED = 0x10,
    HAS_REPEATS = 0x20,
    UNLIMITED = UINT16_MAX,
};

/* u16 count and padding; then each label is u16 length, bytes, and padding to a multiple of 8. */
WF_PRINT_FN(print_ltree)
{
    const uint8_t *count = wf_take(&value, 4);
    if (!count)
        return wf_truncated(printer, type);

    for (size_t i = 0; i < wc_load_u16(count); i++) {
        size_t len = value.len >= 2 ? wc_load_u16(value.ptr) : 0;
        const uint8_t *label = wf_take(&value, wc_align(2 + len, 8));
        if (!label)
            return wf_truncated(printer, type);
        if (i > 0)
            wc_buf_putc(out, '.');
        wc_buf_put(out, label + 2, len);
    }
    return WC_OK;
}

static void
put_word(struct wc_buf *out, struct wc_bytes text, uint8_t flags)
{
    wc_buf_put(out, text.ptr, text.len);
    if (flags & MATCH_WORDS)
        wc_buf_putc(out, '%');
    if (flags & MATCH_ANY_CASE)
        wc_buf_putc(out, '@');
    if (flags & MATCH_PREFIX)
        wc_buf_putc(out, '*');
}

/* Each is u32 CRC, u16 length, u8 flags, the bytes; it takes 8 more than its length, aligned. */
static bool
put_variants(struct wc_buf *out, struct wc_bytes variants, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        size_t len = variants.len >= 8 ? wc_load_u16(variants.ptr + 4) : 0;
        const uint8_t *variant = wf_take(&variants, 8 + wc_align(len, 8));
        if (!variant)
            return false;
        if (i > 0)
            wc_buf_putc(out, '|');
        put_word(out, (struct wc_bytes){variant + 7, len}, variant[6]);
    }
    return true;
}

static void
put_repeats(struct wc_buf *out, uint16_t low, uint16_t high)
{
    wc_buf_putc(out, '{');
    if (low != 0 || low == high)
        wc_buf_put_uint(out, low);
    if (low != high) {
        wc_buf_putc(out, ',');
        if (high != UNLIMITED)
            wc_buf_put_uint(out, high);
    }
    wc_buf_putc(out, '}');
}

/* u16s of size, flags, variant count, least and most repeats; padding; the variants. */
static bool
put_level(struct wc_buf *out, struct wc_bytes *rest)
{
    enum { HEADER_SIZE = 16 };
    size_t size = rest->len >= HEADER_SIZE ? wc_align(wc_load_u16(rest->ptr), 8) : 0;
    const uint8_t *level = wf_take(rest, size);
    if (!level || size < HEADER_SIZE)
        return false;

    uint16_t flags = wc_load_u16(level + 2);
    uint16_t count = wc_load_u16(level + 4);
    uint16_t low = wc_load_u16(level + 6);
    uint16_t high = wc_load_u16(level + 8);
    if (count == 0 || flags & NEGATED)
        wc_buf_putc(out, count == 0 ? '*' : '!');
    if (!put_variants(out, (struct wc_bytes){level + HEADER_SIZE, size - HEADER_SIZE}, count))
        return false;
    if (count == 0 ? low != 0 || high != UNLIMITED : flags & HAS_REPEATS)
        put_repeats(out, low, high);
    return true;
}

/* u16 count and 10 more bytes of header, then the levels. */
WF_PRINT_FN(print_lquery)
{
    const uint8_t *count = wf_take(&value, 12);
    if (!count)
        return wf_truncated(printer, type);

    for (size_t i = 0; i < wc_load_u16(count); i++) {
        if (i > 0)
            wc_buf_putc(out, '.');
        if (!put_level(out, &value))
            return wf_truncated(printer, type);
    }
    return WC_OK;
}

/* u16 kind (2 operand, 3 operator), u16 left, u32 symbol, u8 flags, u8 length, u16 offset. */
static bool
parse_item(const uint8_t *item, struct wf_query_item *out)
{
    *out = (struct wf_query_item){WF_QUERY_OPERAND, .left = wc_load_u16(item + 2),
                                  .text_at = wc_load_u16(item + 10)};
    if (wc_load_u16(item) != 3)
        return wc_load_u16(item) == 2;

    switch (wc_load_u32(item + 4)) {
    case '!':
        out->kind = WF_QUERY_NOT;
        return true;
    case '&':
        out->kind = WF_QUERY_AND;
        return true;
    case '|':
        out->kind = WF_QUERY_OR;
        return true;
    default:
        return false;
    }
}

static void
put_operand(struct wc_buf *out, const uint8_t *item, struct wc_bytes text)
{
    put_word(out, text, item[8]);
}

WF_PRINT_FN(print_ltxtquery)
{
    static const struct wf_query_syntax syntax = {parse_item, put_operand, true};
    return wf_query_print(printer, type, value, &syntax, out);
}

const struct wf_decoder wf_ltree_decoders[] = {
    {"ltree_out", print_ltree, -1, WF_TEXT_ANY, false},
    {"lquery_out", print_lquery, -1, WF_TEXT_ANY, false},
    {"ltxtq_out", print_ltxtquery, -1, WF_TEXT_ANY, false},
    {0},
};
