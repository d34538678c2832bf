/*
 * Extended statistics, which reach a user's table as a copy of the catalog. Both types are u32
 * magic, u32 kind, u32 count; each item is a float8, a count of columns, and their i16 numbers.
 */
#include "decoder.h"

/* The text around an item's columns. A dependency's last column is the one that depends. */
struct spelling {
    const char *brackets;
    const char *start;
    const char *before_last;
    const char *before_figure;
    const char *end;
};

/* Before 19 and from it on; for distinct counts and for dependencies. */
static const struct spelling spellings[2][2] = {
    {{"{}", "\"", ", ", "\": ", ""}, {"{}", "\"", " => ", "\": ", ""}},
    {{"[]", "{\"attributes\": [", ", ", "], \"ndistinct\": ", "}"},
     {"[]", "{\"attributes\": [", "], \"dependency\": ", ", \"degree\": ", "}"}},
};

static enum wc_status
print_items(struct wf_printer *printer, const struct wf_type *type, struct wc_bytes value,
            bool dependencies, struct wc_buf *out)
{
    const struct spelling *spelling = &spellings[printer->version->number >= 190000][dependencies];
    const uint8_t *header = wf_take(&value, 12);
    if (!header)
        return wf_truncated(printer, type);

    wc_buf_putc(out, spelling->brackets[0]);
    for (size_t i = 0; i < wc_load_u32(header + 8); i++) {
        const uint8_t *item = wf_take(&value, sizeof(double) + (dependencies ? 2 : 4));
        size_t count = item ? wc_load_u16(item + sizeof(double)) : 0;
        const uint8_t *columns = wf_take(&value, count * 2);
        if (!item || !columns)
            return wf_truncated(printer, type);

        wc_buf_puts(out, i > 0 ? ", " : "");
        wc_buf_puts(out, spelling->start);
        for (size_t k = 0; k < count; k++) {
            if (k > 0)
                wc_buf_puts(out, k == count - 1 ? spelling->before_last : ", ");
            wc_buf_put_int(out, (int16_t)wc_load_u16(columns + k * 2));
        }
        wc_buf_puts(out, spelling->before_figure);

        double figure = wf_load_float8(item);
        if (dependencies)
            wc_buf_printf(out, "%f", figure);
        else /* The server casts to int, which on x86 gives INT32_MIN for what does not fit. */
            wc_buf_put_int(out, figure >= 0 && figure <= INT32_MAX ? (int32_t)figure : INT32_MIN);
        wc_buf_puts(out, spelling->end);
    }
    wc_buf_putc(out, spelling->brackets[1]);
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
