/*
 * An array is i32 dimensions, i32 data offset (0 without a null bitmap), u32 element type, each
 * dimension's i32 size, then each one's i32 lower bound, the bitmap, and the elements, 8-aligned.
 */
#include "decoder.h"

enum { ARRAY_HEADER_SIZE = 12, MAX_DIMENSIONS = 6, MAX_ELEMENTS = 1 << 27 };

struct array {
    uint32_t dimensions;
    uint32_t count;
    const uint8_t *sizes;
    const uint8_t *lower_bounds;
    const uint8_t *nulls;
    struct wc_bytes elements;
};

static uint32_t
dimension_size(const struct array *array, size_t dimension)
{
    return wc_load_u32(array->sizes + dimension * 4);
}

static int64_t
lower_bound(const struct array *array, size_t dimension)
{
    return (int32_t)wc_load_u32(array->lower_bounds + dimension * 4);
}

static bool
parse_array(struct wc_bytes value, struct array *out)
{
    struct wc_bytes rest = value;
    const uint8_t *header = wf_take(&rest, ARRAY_HEADER_SIZE);
    if (!header || wc_load_u32(header) > MAX_DIMENSIONS)
        return false;

    *out = (struct array){.dimensions = wc_load_u32(header)};
    out->sizes = wf_take(&rest, (size_t)out->dimensions * 4);
    out->lower_bounds = wf_take(&rest, (size_t)out->dimensions * 4);
    if (!out->sizes || !out->lower_bounds)
        return false;

    uint64_t count = out->dimensions > 0;
    for (size_t i = 0; i < out->dimensions; i++) {
        count *= dimension_size(out, i);
        if (count > MAX_ELEMENTS)
            return false;
    }
    out->count = (uint32_t)count;

    uint32_t data_offset = wc_load_u32(header + 4);
    if (data_offset != 0) {
        size_t header_end = WF_VARLENA_HEADER_SIZE + value.len - rest.len;
        if (data_offset < header_end + (count + 7) / 8)
            return false;
        out->nulls = wf_take(&rest, data_offset - header_end);
        if (!out->nulls)
            return false;
    }
    out->elements = rest;
    return true;
}

/* Elements are taken in order, with *offset starting at 0. */
static inline bool
next_element(const struct array *array, size_t index, size_t *offset, struct wf_storage storage,
             struct wf_datum *out)
{
    if (wf_is_null(array->nulls, index)) {
        *out = (struct wf_datum){.form = WF_NULL};
        return true;
    }
    *offset = wc_align(*offset, storage.align);
    return *offset < array->elements.len && wf_datum_next(array->elements, offset, storage, out);
}

enum wc_status
wf_array_first(struct wc_bytes array, struct wf_storage element_storage, struct wf_datum *out,
               struct wc_error *err)
{
    struct array parsed;
    size_t offset = 0;
    if (!parse_array(array, &parsed) || parsed.count == 0 ||
        !next_element(&parsed, 0, &offset, element_storage, out))
        return wc_fail(err, WC_CORRUPT, "array of %zu bytes has no first element", array.len);
    return WC_OK;
}

/* Bounds are shown only when one is not the default. */
static void
put_bounds(struct wc_buf *out, const struct array *array)
{
    bool shown = false;
    for (size_t i = 0; i < array->dimensions; i++)
        shown |= lower_bound(array, i) != 1;
    if (!shown)
        return;

    for (size_t i = 0; i < array->dimensions; i++) {
        wc_buf_putc(out, '[');
        wc_buf_put_int(out, lower_bound(array, i));
        wc_buf_putc(out, ':');
        wc_buf_put_int(out, lower_bound(array, i) + dimension_size(array, i) - 1);
        wc_buf_putc(out, ']');
    }
    wc_buf_putc(out, '=');
}

/* Steps to the next element, and returns how many dimensions ended. */
static size_t
advance(const struct array *array, uint32_t subscripts[MAX_DIMENSIONS])
{
    size_t ended = 0;
    for (size_t i = array->dimensions; i-- > 0 && ++subscripts[i] == dimension_size(array, i);) {
        subscripts[i] = 0;
        ended++;
    }
    return ended;
}

WF_PRINT_FN(print_array)
{
    struct array array;
    if (!parse_array(value, &array))
        return wf_malformed(printer, type, "bad dimensions");
    if (array.count == 0) {
        wc_buf_puts(out, "{}");
        return WC_OK;
    }
    put_bounds(out, &array);

    const struct wf_type *element = type->element;
    struct wf_quoting quoting = {WF_QUOTE_IN_ARRAY, element->delimiter, true};
    uint32_t subscripts[MAX_DIMENSIONS] = {0};
    size_t start = out->len;
    size_t braces = array.dimensions;
    size_t offset = 0;
    for (size_t i = 0; i < array.count; i++) {
        if (i > 0)
            wc_buf_putc(out, element->delimiter);
        for (size_t k = 0; k < braces; k++)
            wc_buf_putc(out, '{');

        struct wf_datum datum;
        if (!next_element(&array, i, &offset, element->storage, &datum))
            return wf_truncated(printer, type);
        if (datum.form == WF_NULL)
            wc_buf_puts(out, "NULL");
        else
            WC_TRY(wf_member_print(printer, element, datum, quoting, out));
        WC_TRY(wf_check_length(printer, type, out->len - start));

        braces = advance(&array, subscripts);
        for (size_t k = 0; k < braces; k++)
            wc_buf_putc(out, '}');
    }
    return WC_OK;
}

/* int2vector and oidvector are stored as arrays, and print with spaces. */
static enum wc_status
print_vector(struct wf_printer *printer, const struct wf_type *type, struct wc_bytes value,
             size_t width, struct wc_buf *out)
{
    struct array array;
    if (!parse_array(value, &array) || array.nulls)
        return wf_malformed(printer, type, "bad dimensions");
    if (array.elements.len < array.count * width)
        return wf_truncated(printer, type);

    for (size_t i = 0; i < array.count; i++) {
        const uint8_t *at = array.elements.ptr + i * width;
        if (i > 0)
            wc_buf_putc(out, ' ');
        wc_buf_put_int(out, width == 2 ? (int16_t)wc_load_u16(at) : (int64_t)wc_load_u32(at));
    }
    return WC_OK;
}

WF_PRINT_FN(print_int2vector)
{
    return print_vector(printer, type, value, sizeof(int16_t), out);
}

WF_PRINT_FN(print_oidvector)
{
    return print_vector(printer, type, value, sizeof(uint32_t), out);
}

const struct wf_decoder wf_array_decoders[] = {
    {"array_out", print_array, -1, WF_TEXT_ANY, false},
    {"int2vectorout", print_int2vector, -1, WF_TEXT_SIMPLE, false},
    {"oidvectorout", print_oidvector, -1, WF_TEXT_SIMPLE, false},
    {0},
};
