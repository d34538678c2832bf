/* The pgvector extension: vector, halfvec and sparsevec. */
#include "decoder.h"

#include <math.h>

/* IEEE 754 binary16: a sign, 5 bits of exponent, 10 of fraction. */
static float
load_float2(const uint8_t *at)
{
    uint16_t bits = wc_load_u16(at);
    int exponent = bits >> 10 & 31;
    int fraction = bits & 1023;
    float size = exponent == 0 ? ldexpf((float)fraction, -24)
                               : ldexpf((float)(fraction + 1024), exponent - 25);
    if (exponent == 31)
        size = fraction ? NAN : INFINITY;
    return bits >> 15 ? -size : size;
}

/* u16 count, u16 unused, the elements. */
static enum wc_status
print_dense(struct wf_printer *printer, const struct wf_type *type, struct wc_bytes value,
            size_t width, struct wc_buf *out)
{
    const uint8_t *count = wf_take(&value, 4);
    if (!count || value.len != wc_load_u16(count) * width)
        return wf_malformed(printer, type, "wrong length");

    wc_buf_putc(out, '[');
    for (size_t at = 0; at < value.len; at += width) {
        if (at > 0)
            wc_buf_putc(out, ',');
        wf_put_float4(out,
                      width == 2 ? load_float2(value.ptr + at) : wf_load_float4(value.ptr + at));
    }
    wc_buf_putc(out, ']');
    return WC_OK;
}

WF_PRINT_FN(print_vector)
{
    return print_dense(printer, type, value, 4, out);
}

WF_PRINT_FN(print_halfvec)
{
    return print_dense(printer, type, value, 2, out);
}

/* u32 dimensions, u32 count, u32 unused, count u32 indexes from 0, count floats. */
WF_PRINT_FN(print_sparsevec)
{
    const uint8_t *header = wf_take(&value, 12);
    size_t count = header ? wc_load_u32(header + 4) : 0;
    if (!header || value.len != count * 8)
        return wf_malformed(printer, type, "wrong length");

    wc_buf_putc(out, '{');
    for (size_t i = 0; i < count; i++) {
        if (i > 0)
            wc_buf_putc(out, ',');
        wc_buf_put_uint(out, wc_load_u32(value.ptr + i * 4) + UINT64_C(1));
        wc_buf_putc(out, ':');
        wf_put_float4(out, wf_load_float4(value.ptr + (count + i) * 4));
    }
    wc_buf_puts(out, "}/");
    wc_buf_put_uint(out, wc_load_u32(header));
    return WC_OK;
}

const struct wf_decoder wf_pgvector_decoders[] = {
    {"vector_out", print_vector, -1, WF_TEXT_SIMPLE, false},
    {"halfvec_out", print_halfvec, -1, WF_TEXT_SIMPLE, false},
    {"sparsevec_out", print_sparsevec, -1, WF_TEXT_SIMPLE, false},
    {0},
};
