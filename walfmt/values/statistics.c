/*
 * Extended statistics, which reach a user's table as a copy of the catalog. Both types are u32
 * magic, u32 kind, u32 count; each item is a float8, a count of columns, and their i16 numbers.
 */
#include "decoder.h"

static enum wc_status
print_items(struct wf_printer *printer, const struct wf_type *type, struct wc_bytes value,
            bool dependencies, struct wc_buf *out)
{
    const uint8_t *header = wf_take(&value, 12);
    if (!header)
        return wf_truncated(printer, type);

    wc_buf_putc(out, '{');
    for (size_t i = 0; i < wc_load_u32(header + 8); i++) {
        const uint8_t *item = wf_take(&value, sizeof(double) + (dependencies ? 2 : 4));
        size_t count = item ? wc_load_u16(item + sizeof(double)) : 0;
        const uint8_t *columns = wf_take(&value, count * 2);
        if (!item || !columns)
            return wf_truncated(printer, type);

        wc_buf_puts(out, i > 0 ? ", \"" : "\"");
        for (size_t k = 0; k < count; k++) {
            if (k > 0)
                wc_buf_puts(out, dependencies && k == count - 1 ? " => " : ", ");
            wc_buf_put_int(out, (int16_t)wc_load_u16(columns + k * 2));
        }
        wc_buf_puts(out, "\": ");

        double figure = wf_load_float8(item);
        if (dependencies)
            wc_buf_printf(out, "%f", figure);
        else /* The server casts to int, which on x86 gives INT32_MIN for what does not fit. */
            wc_buf_put_int(out, figure >= 0 && figure <= INT32_MAX ? (int32_t)figure : INT32_MIN);
    }
    wc_buf_putc(out, '}');
    return WC_OK;
}

WF_PRINT_FN(print_ndistinct)
{
    return print_items(printer, type, value, false, out);
}

WF_PRINT_FN(print_dependencies)
{
    return print_items(printer, type, value, true, out);
}

const struct wf_decoder wf_statistics_decoders[] = {
    {"pg_ndistinct_out", print_ndistinct, -1, WF_TEXT_ANY, false},
    {"pg_dependencies_out", print_dependencies, -1, WF_TEXT_ANY, false},
    {0},
};
