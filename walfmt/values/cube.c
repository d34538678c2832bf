/* The cube extension. */
#include "decoder.h"

#define IS_POINT UINT32_C(0x80000000)

static void
put_corner(struct wc_buf *out, const uint8_t *corner, size_t size)
{
    wc_buf_putc(out, '(');
    for (size_t at = 0; at < size; at += sizeof(double)) {
        if (at > 0)
            wc_buf_puts(out, ", ");
        wf_put_float8(out, wf_load_float8(corner + at));
    }
    wc_buf_putc(out, ')');
}

/* As numbers, not bytes: 0 equals -0, and NaN equals nothing. */
static bool
corners_are_equal(const uint8_t *corners, size_t size)
{
    for (size_t at = 0; at < size; at += sizeof(double))
        if (wf_load_float8(corners + at) != wf_load_float8(corners + size + at))
            return false;
    return true;
}

/* u32 of IS_POINT and the count of dimensions, then the float8s of one corner or of two. */
WF_PRINT_FN(print_cube)
{
    uint32_t header;
    if (!wf_take_u32(&value, &header))
        return wf_truncated(printer, type);
    size_t size = (header & ~IS_POINT) * sizeof(double);
    const uint8_t *corners = wf_take(&value, header & IS_POINT ? size : 2 * size);
    if (!corners)
        return wf_truncated(printer, type);

    put_corner(out, corners, size);
    /* Not every function that makes a point sets the flag. */
    if (!(header & IS_POINT) && !corners_are_equal(corners, size)) {
        wc_buf_putc(out, ',');
        put_corner(out, corners + size, size);
    }
    return WC_OK;
}

const struct wf_decoder wf_cube_decoders[] = {
    {"cube_out", print_cube, -1, WF_TEXT_SIMPLE, false},
    {0},
};
