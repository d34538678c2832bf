#include "targets.h"

#include "walfmt/tuple.h"

static bool
read_column(struct wf_datum column, struct wf_storage storage, struct wc_error *err)
{
    fuzz_touch(column.bytes);
    if (column.form == WF_PLAIN && storage.len > 0)
        fuzz_require(column.bytes.len == (size_t)storage.len);
    if (column.form == WF_EXTERNAL)
        wf_external_parse(column.bytes);
    if (column.form != WF_COMPRESSED)
        return true;

    struct wc_buf plain = {0};
    bool expanded = wf_datum_expand(column.bytes, &plain, err) == WC_OK;
    fuzz_touch(wc_buf_bytes(&plain));
    wc_buf_free(&plain);
    return expanded;
}

/* A count of columns, a byte of storage for each, then a WAL tuple. */
FUZZ_TARGET(tuple)
{
    static const int16_t lengths[] = {-1, -2, 1, 2, 4, 6, 8, 12, 16, 64};
    struct wf_storage storage[UINT8_MAX];
    size_t count = fuzz_byte(&input);
    for (size_t i = 0; i < count; i++) {
        uint8_t byte = fuzz_byte(&input);
        storage[i].len = lengths[byte / 4U % ARRAY_LEN(lengths)];
        storage[i].align = (uint8_t)(1 << byte % 4);
    }

    struct wc_error err;
    struct wf_tuple tuple;
    struct wf_datum columns[UINT8_MAX];
    if (wf_tuple_parse(input, &tuple, &err) != WC_OK ||
        wf_tuple_split(&tuple, storage, count, columns, &err) != WC_OK)
        return false;
    for (size_t i = 0; i < count; i++)
        if (!read_column(columns[i], storage[i], &err))
            return false;
    return true;
}
