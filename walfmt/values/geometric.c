/* The geometric types, which are made of float8 coordinates. */
#include "decoder.h"

enum { POINT_SIZE = 16 };

/* Prints pattern with the next float8 in place of each #. */
static enum wc_status
put_shape(struct wc_buf *out, const char *pattern, const uint8_t *coordinates)
{
    for (; *pattern; pattern++) {
        if (*pattern == '#') {
            wf_put_float8(out, wf_load_float8(coordinates));
            coordinates += sizeof(double);
        } else {
            wc_buf_putc(out, *pattern);
        }
    }
    return WC_OK;
}

WF_PRINT_FN(print_point)
{
    return put_shape(out, "(#,#)", value.ptr);
}

WF_PRINT_FN(print_line)
{
    return put_shape(out, "{#,#,#}", value.ptr);
}

WF_PRINT_FN(print_lseg)
{
    return put_shape(out, "[(#,#),(#,#)]", value.ptr);
}

WF_PRINT_FN(print_box)
{
    return put_shape(out, "(#,#),(#,#)", value.ptr);
}

WF_PRINT_FN(print_circle)
{
    return put_shape(out, "<(#,#),#>", value.ptr);
}

/* The value starts with a u32 count of the points that follow its header. */
static bool
put_points(struct wc_buf *out, struct wc_bytes value, size_t header_size, const char *brackets)
{
    const uint8_t *header = wf_take(&value, header_size);
    if (!header || wc_load_u32(header) > value.len / POINT_SIZE)
        return false;

    wc_buf_putc(out, brackets[0]);
    for (size_t i = 0; i < wc_load_u32(header); i++)
        put_shape(out, i == 0 ? "(#,#)" : ",(#,#)", value.ptr + i * POINT_SIZE);
    wc_buf_putc(out, brackets[1]);
    return true;
}

/* u32 count, u32 closed, padding. */
WF_PRINT_FN(print_path)
{
    enum { HEADER_SIZE = 12 };
    bool closed = value.len >= HEADER_SIZE && wc_load_u32(value.ptr + 4) != 0;
    return put_points(out, value, HEADER_SIZE, closed ? "()" : "[]") ? WC_OK
                                                                     : wf_truncated(printer, type);
}

/* u32 count, the bounding box. */
WF_PRINT_FN(print_polygon)
{
    return put_points(out, value, 4 + 2 * POINT_SIZE, "()") ? WC_OK : wf_truncated(printer, type);
}

const struct wf_decoder wf_geometric_decoders[] = {
    {"point_out", print_point, 16, WF_TEXT_SIMPLE, false},
    {"line_out", print_line, 24, WF_TEXT_SIMPLE, false},
    {"lseg_out", print_lseg, 32, WF_TEXT_SIMPLE, false},
    {"box_out", print_box, 32, WF_TEXT_SIMPLE, false},
    {"circle_out", print_circle, 24, WF_TEXT_SIMPLE, false},
    {"path_out", print_path, -1, WF_TEXT_SIMPLE, false},
    {"poly_out", print_polygon, -1, WF_TEXT_SIMPLE, false},
    {0},
};
