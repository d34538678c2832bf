/* tsvector and tsquery. */
#include "query_tree.h"

/* u16 count, then u16s with 14 bits of position under 2 of weight. */
static bool
put_positions(struct wc_buf *out, struct wc_bytes strings, size_t at)
{
    const uint8_t *count = wf_take(&strings, at) ? wf_take(&strings, 2) : NULL;
    if (!count || strings.len / 2 < wc_load_u16(count))
        return false;

    for (size_t i = 0; i < wc_load_u16(count); i++) {
        uint16_t position = wc_load_u16(strings.ptr + i * 2);
        wc_buf_putc(out, i == 0 ? ':' : ',');
        wc_buf_put_uint(out, position & 0x3FFF);
        if (position >> 14 != 0)
            wc_buf_putc(out, "DCBA"[position >> 14]);
    }
    return true;
}

/*
 * u32 count, that many u32 entries (1 bit: has positions, 11: length, 20: offset), then the
 * lexemes, each with its positions 2-aligned after it.
 */
WF_PRINT_FN(print_tsvector)
{
    uint32_t count;
    const uint8_t *entries =
        wf_take_u32(&value, &count) ? wf_take(&value, (uint64_t)count * 4) : NULL;
    if (!entries)
        return wf_truncated(printer, type);

    for (size_t i = 0; i < count; i++) {
        uint32_t entry = wc_load_u32(entries + i * 4);
        size_t len = entry >> 1 & 0x7FF;
        size_t at = entry >> 12;
        if (at + len > value.len)
            return wf_truncated(printer, type);
        if (i > 0)
            wc_buf_putc(out, ' ');
        wf_put_quoted(out, (struct wc_bytes){value.ptr + at, len}, '\'', false);
        if (entry & 1 && !put_positions(out, value, wc_align(at + len, 2)))
            return wf_truncated(printer, type);
    }
    return WC_OK;
}

/*
 * An operand is 1, u8 weights, u8 is prefix, padding, u32 CRC, u32 with its offset in the top 20
 * bits. An operator is 2, u8 kind, i16 distance (from 9.6), u32 left.
 */
static bool
parse_item(const uint8_t *item, struct wf_query_item *out)
{
    static const enum wf_query_kind operators[] = {WF_QUERY_NOT, WF_QUERY_AND, WF_QUERY_OR,
                                                   WF_QUERY_PHRASE};
    if (item[0] == 1) {
        *out = (struct wf_query_item){WF_QUERY_OPERAND, .text_at = wc_load_u32(item + 8) >> 12};
        return true;
    }
    if (item[0] != 2 || item[1] == 0 || item[1] > ARRAY_LEN(operators))
        return false;
    *out = (struct wf_query_item){operators[item[1] - 1], .left = wc_load_u32(item + 4),
                                  .distance = (int16_t)wc_load_u16(item + 2)};
    return true;
}

static void
put_operand(struct wc_buf *out, const uint8_t *item, struct wc_bytes text)
{
    uint8_t weights = item[1];
    bool is_prefix = item[2];
    wf_put_quoted(out, text, '\'', false);
    if (weights || is_prefix)
        wc_buf_puts(out, is_prefix ? ":*" : ":");
    for (int i = 3; i >= 0; i--)
        if (weights >> i & 1)
            wc_buf_putc(out, "DCBA"[i]);
}

WF_PRINT_FN(print_tsquery)
{
    struct wf_query_syntax syntax = {parse_item, put_operand, printer->version->number < 90600};
    return wf_query_print(printer, type, value, &syntax, out);
}

const struct wf_decoder wf_text_search_decoders[] = {
    {"tsvectorout", print_tsvector, -1, WF_TEXT_ANY, false},
    {"tsqueryout", print_tsquery, -1, WF_TEXT_ANY, false},
    {0},
};
