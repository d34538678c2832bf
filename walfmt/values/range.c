/*
 * A range is u32 type, its finite bounds, and a byte of flags. A multirange is u32 type, u32 count,
 * count - 1 u32 offsets, count bytes of flags, then each range's bounds at the subtype's alignment.
 */
#include "decoder.h"

enum {
    EMPTY = 0x01,
    LOWER_INCLUSIVE = 0x02,
    UPPER_INCLUSIVE = 0x04,
    LOWER_INFINITE = 0x08,
    UPPER_INFINITE = 0x10,
};

static enum wc_status
print_bound(struct wf_printer *printer, const struct wf_type *range, struct wc_bytes bounds,
            size_t *offset, struct wc_buf *out)
{
    const struct wf_quoting quoting = {WF_QUOTE_IN_RANGE, ',', false};
    struct wf_datum bound;
    if (*offset > bounds.len || !wf_datum_next(bounds, offset, range->element->storage, &bound))
        return wf_truncated(printer, range);
    return wf_member_print(printer, range->element, bound, quoting, out);
}

static enum wc_status
print_bounds(struct wf_printer *printer, const struct wf_type *range, uint8_t flags,
             struct wc_bytes bounds, size_t *offset, struct wc_buf *out)
{
    if (flags & EMPTY) {
        wc_buf_puts(out, "empty");
        return WC_OK;
    }
    wc_buf_putc(out, flags & LOWER_INCLUSIVE ? '[' : '(');
    if (!(flags & LOWER_INFINITE))
        WC_TRY(print_bound(printer, range, bounds, offset, out));
    wc_buf_putc(out, ',');
    if (!(flags & UPPER_INFINITE))
        WC_TRY(print_bound(printer, range, bounds, offset, out));
    wc_buf_putc(out, flags & UPPER_INCLUSIVE ? ']' : ')');
    return WC_OK;
}

WF_PRINT_FN(print_range)
{
    if (!wf_take(&value, sizeof(uint32_t)) || value.len == 0)
        return wf_truncated(printer, type);
    size_t offset = 0;
    struct wc_bytes bounds = {value.ptr, value.len - 1};
    return print_bounds(printer, type, value.ptr[bounds.len], bounds, &offset, out);
}

WF_PRINT_FN(print_multirange)
{
    const struct wf_type *range = type->element;
    size_t align = range->element->storage.align;
    struct wc_bytes rest = value;
    uint32_t count;
    if (!wf_take(&rest, sizeof(uint32_t)) || !wf_take_u32(&rest, &count))
        return wf_truncated(printer, type);
    if (count == 0) {
        wc_buf_puts(out, "{}");
        return WC_OK;
    }

    /* The offsets serve random access. Read in order, each range follows the last. */
    const uint8_t *offsets = wf_take(&rest, (count - 1) * (uint64_t)sizeof(uint32_t));
    const uint8_t *flags = wf_take(&rest, count);
    size_t header_end = WF_VARLENA_HEADER_SIZE + value.len - rest.len;
    if (!offsets || !flags || !wf_take(&rest, wc_align(header_end, align) - header_end))
        return wf_truncated(printer, type);

    size_t start = out->len;
    size_t offset = 0;
    for (size_t i = 0; i < count; i++) {
        wc_buf_putc(out, i == 0 ? '{' : ',');
        offset = wc_align(offset, align);
        WC_TRY(print_bounds(printer, range, flags[i], rest, &offset, out));
        WC_TRY(wf_check_length(printer, type, out->len - start));
    }
    wc_buf_putc(out, '}');
    return WC_OK;
}

const struct wf_decoder wf_range_decoders[] = {
    {"range_out", print_range, -1, WF_TEXT_ANY, false},
    {"multirange_out", print_multirange, -1, WF_TEXT_ANY, false},
    {0},
};
