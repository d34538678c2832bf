#include "walfmt/tuple.h"

#include "datum.h"
#include "walfmt/compress.h"

enum {
    HEAP_HEADER_SIZE = 23,
    COLUMN_COUNT_MASK = 0x07FF,
    HAS_NULLS = 0x0001,
    HAS_OID = 0x0008,
};

/* A size word: 30 bits of size, and from 14 the compression method above them. */
enum { SIZE_BITS = 30, SIZE_MASK = (1 << SIZE_BITS) - 1 };

/* Neither method expands a byte to more than this. */
enum { MAX_EXPANSION = 256 };

enum wc_status
wf_tuple_parse(struct wc_bytes wal_tuple, struct wf_tuple *out, struct wc_error *err)
{
    if (wal_tuple.len < WF_TUPLE_HEADER_SIZE)
        return wc_fail(err, WC_CORRUPT, "tuple header: need %d bytes, have %zu",
                       WF_TUPLE_HEADER_SIZE, wal_tuple.len);

    uint16_t count = wc_load_u16(wal_tuple.ptr) & COLUMN_COUNT_MASK;
    uint16_t flags = wc_load_u16(wal_tuple.ptr + 2);
    size_t header_size = wal_tuple.ptr[4];
    struct wc_bytes rest = wc_bytes_after(wal_tuple, WF_TUPLE_HEADER_SIZE);
    if (count > WF_MAX_COLUMNS)
        return wc_fail(err, WC_CORRUPT, "tuple has %u columns, more than %d", count,
                       WF_MAX_COLUMNS);

    size_t bitmap_size = flags & HAS_NULLS ? (count + 7U) / 8 : 0;
    size_t oid_size = flags & HAS_OID ? sizeof out->oid : 0;
    if (header_size % 8 != 0 || header_size < HEAP_HEADER_SIZE + bitmap_size + oid_size ||
        header_size - HEAP_HEADER_SIZE > rest.len)
        return wc_fail(err, WC_CORRUPT, "tuple of %zu bytes cannot have its columns at offset %zu",
                       rest.len + HEAP_HEADER_SIZE, header_size);

    struct wc_bytes columns = wc_bytes_after(rest, header_size - HEAP_HEADER_SIZE);
    *out = (struct wf_tuple){
        .column_count = count,
        .oid = oid_size ? wc_load_u32(columns.ptr - oid_size) : 0,
        .nulls = flags & HAS_NULLS ? rest.ptr : NULL,
        .columns = columns,
    };
    return WC_OK;
}

enum wc_status
wf_tuple_split(const struct wf_tuple *tuple, const struct wf_storage *storage, size_t count,
               struct wf_datum *out, struct wc_error *err)
{
    const struct wc_bytes columns = tuple->columns;
    const uint8_t *nulls = tuple->nulls;
    size_t stored = WC_MIN(count, (size_t)tuple->column_count);
    size_t offset = 0;

    for (size_t i = 0; i < stored; i++) {
        if (wf_is_null(nulls, i))
            out[i] = (struct wf_datum){.form = WF_NULL};
        else if (WC_UNLIKELY(!wf_datum_next(columns, &offset, storage[i], &out[i])))
            return wc_fail(err, WC_CORRUPT, "column %zu does not fit in the tuple's %zu bytes",
                           i + 1, columns.len);
    }
    for (size_t i = stored; i < count; i++)
        out[i] = (struct wf_datum){.form = WF_ABSENT};
    return WC_OK;
}

/* i32 raw size with its header, u32 stored size word, u32 value OID, u32 TOAST table OID. */
struct wf_external
wf_external_parse(struct wc_bytes pointer)
{
    uint32_t stored_size = wc_load_u32(pointer.ptr + 4) & SIZE_MASK;
    return (struct wf_external){
        .value_oid = wc_load_u32(pointer.ptr + 8),
        .toast_table = wc_load_u32(pointer.ptr + 12),
        .size = wc_load_u32(pointer.ptr) - WF_VARLENA_HEADER_SIZE,
        .stored_size = stored_size,
        .compressed = stored_size + WF_VARLENA_HEADER_SIZE < wc_load_u32(pointer.ptr),
    };
}

enum wc_status
wf_datum_expand(struct wc_bytes compressed, struct wc_buf *out, struct wc_error *err)
{
    if (compressed.len < sizeof(uint32_t))
        return wc_fail(err, WC_CORRUPT, "compressed value of %zu bytes has no size",
                       compressed.len);

    uint32_t word = wc_load_u32(compressed.ptr);
    uint32_t method = word >> SIZE_BITS;
    size_t size = word & SIZE_MASK;
    struct wc_bytes packed = wc_bytes_after(compressed, sizeof word);
    if (method > 1)
        return wc_fail(err, WC_CORRUPT, "compressed value has the unknown method %u", method);
    if (size > packed.len * MAX_EXPANSION ||
        !wf_decompress(method ? WF_LZ4 : WF_PGLZ, packed, wc_buf_reserve(out, size), size))
        return wc_fail(err, WC_CORRUPT, "%zu bytes of %s data do not expand to %zu", packed.len,
                       method ? "lz4" : "pglz", size);
    out->len += size;
    return WC_OK;
}
