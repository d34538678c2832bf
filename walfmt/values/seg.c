/* The seg extension. */
#include "decoder.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { UNBOUNDED = '-' };

struct bound {
    float value;
    int digits; /* significant ones */
    char mark;  /* <, >, ~, UNBOUNDED or 0 */
};

/* Trailing zeros are significant, so 100 with two digits is 1.0e2. */
static void
put_number(struct wc_buf *out, struct bound bound)
{
    if (!isfinite(bound.value)) {
        wf_put_float4(out, bound.value);
        return;
    }
    int digits = bound.digits > 0 && bound.digits < FLT_DIG ? bound.digits : FLT_DIG;
    char text[32];
    (void)snprintf(text, sizeof text, "%.*e", digits - 1, (double)bound.value);
    int mantissa_len = (int)strcspn(text, "e");
    int exponent = (int)strtol(text + mantissa_len + 1, NULL, 10);

    if (abs(exponent) > 4)
        wc_buf_puts(out, text);
    else if (exponent > 0 && exponent >= digits - 1)
        wc_buf_printf(out, "%.*se%d", mantissa_len, text, exponent);
    else
        wc_buf_printf(out, "%.*f", digits - 1 - exponent, (double)bound.value);
}

static void
put_bound(struct wc_buf *out, struct bound bound)
{
    if (bound.mark == '<' || bound.mark == '>' || bound.mark == '~')
        wc_buf_putc(out, bound.mark);
    put_number(out, bound);
}

/* Of the lower bound and then the upper: two float4s, two counts of digits, two marks. */
WF_PRINT_FN(print_seg)
{
    struct bound lower = {wf_load_float4(value.ptr), value.ptr[8], (char)value.ptr[10]};
    struct bound upper = {wf_load_float4(value.ptr + 4), value.ptr[9], (char)value.ptr[11]};
    if (lower.value == upper.value && lower.mark == upper.mark) {
        put_bound(out, lower);
        return WC_OK;
    }
    if (lower.mark != UNBOUNDED) {
        put_bound(out, lower);
        wc_buf_putc(out, ' ');
    }
    wc_buf_puts(out, "..");
    if (upper.mark != UNBOUNDED) {
        /* Older minor releases lose this bound, or its mark, when only one of the two has a ~. */
        wc_buf_putc(out, ' ');
        put_bound(out, upper);
    }
    return WC_OK;
}

const struct wf_decoder wf_seg_decoders[] = {
    {"seg_out", print_seg, 12, WF_TEXT_ANY, false},
    {0},
};
