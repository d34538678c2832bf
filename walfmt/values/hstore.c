/*
 * The hstore extension: a u32 count of pairs, a u32 entry for each key and each value, then their
 * strings. An entry has where its string ends.
 */
#include "decoder.h"

#define CURRENT_FORMAT UINT32_C(0x80000000)

enum { COUNT_MASK = 0x0FFFFFFF, IS_NULL = 0x40000000, END_MASK = 0x3FFFFFFF };

WF_PRINT_FN(print_hstore)
{
    uint32_t header;
    if (!wf_take_u32(&value, &header))
        return wf_truncated(printer, type);
    if (header != 0 && !(header & CURRENT_FORMAT))
        return wc_fail(printer->err, WC_UNSUPPORTED,
                       "%s value is in the format of PostgreSQL 8.4 and earlier", type->name);

    size_t count = (size_t)(header & COUNT_MASK) * 2;
    const uint8_t *entries = wf_take(&value, count * 4);
    if (!entries)
        return wf_truncated(printer, type);

    size_t start = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t entry = wc_load_u32(entries + i * 4);
        size_t end = entry & END_MASK;
        bool is_value = i % 2 == 1;
        if (end < start || end > value.len)
            return wf_truncated(printer, type);

        if (i > 0)
            wc_buf_puts(out, is_value ? "=>" : ", ");
        if (is_value && entry & IS_NULL)
            wc_buf_puts(out, "NULL");
        else
            wf_put_quoted(out, (struct wc_bytes){value.ptr + start, end - start}, '"', true);
        start = end;
    }
    return WC_OK;
}

const struct wf_decoder wf_hstore_decoders[] = {
    {"hstore_out", print_hstore, -1, WF_TEXT_ANY, false},
    {0},
};
