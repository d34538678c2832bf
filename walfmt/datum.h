/*
 * Finds one stored value among others: in a tuple, an array or a range. Inline, because it runs
 * for every column of every row.
 *
 * A varlena's first byte tells its form. 01: a tag, then a TOAST pointer. Otherwise odd: the
 * total length, shifted by one. Even: a u32 of the total length shifted by two, where bit 1 means
 * compressed.
 */
#ifndef WALFMT_DATUM_H
#define WALFMT_DATUM_H

#include "walfmt/tuple.h"

enum { WF_VARLENA_HEADER_SIZE = 4, WF_EXTERNAL_TAG = 18, WF_EXTERNAL_SIZE = 16 };

/* Reads the varlena at the start of bytes. Returns its whole size, or 0 if it is malformed. */
static inline size_t
wf_varlena_read(struct wc_bytes bytes, struct wf_datum *out)
{
    if (WC_UNLIKELY(bytes.len == 0))
        return 0;

    uint8_t first = bytes.ptr[0];
    enum wf_datum_form form = WF_PLAIN;
    size_t header = 1;
    size_t size = first >> 1;
    if (WC_UNLIKELY(first == 1)) {
        if (bytes.len < 2 || bytes.ptr[1] != WF_EXTERNAL_TAG)
            return 0;
        form = WF_EXTERNAL;
        header = 2;
        size = header + WF_EXTERNAL_SIZE;
    } else if (!(first & 1)) {
        if (bytes.len < WF_VARLENA_HEADER_SIZE)
            return 0;
        form = first & 2 ? WF_COMPRESSED : WF_PLAIN;
        header = WF_VARLENA_HEADER_SIZE;
        size = wc_load_u32(bytes.ptr) >> 2;
    }
    if (WC_UNLIKELY(size < header || size > bytes.len))
        return 0;
    *out = (struct wf_datum){{bytes.ptr + header, size - header}, form};
    return size;
}

/*
 * Reads the value at or after *offset, which is within area, and moves *offset past it. Alignment
 * counts from the start of area. False if the value does not fit.
 */
static inline bool
wf_datum_next(struct wc_bytes area, size_t *offset, struct wf_storage storage, struct wf_datum *out)
{
    size_t at = *offset;
    /* Padding is zero, and a value with a one-byte header has none before it. */
    if (storage.len != -1 || at == area.len || area.ptr[at] == 0)
        at = wc_align(at, storage.align);
    if (WC_UNLIKELY(at >= area.len))
        return false;

    struct wc_bytes rest = wc_bytes_after(area, at);
    size_t size = 0;
    if (storage.len > 0) {
        size = (size_t)storage.len;
        if (WC_UNLIKELY(size > rest.len))
            return false;
        *out = (struct wf_datum){{rest.ptr, size}, WF_PLAIN};
    } else if (storage.len == -1) {
        size = wf_varlena_read(rest, out);
    } else {
        const uint8_t *end = memchr(rest.ptr, 0, rest.len);
        if (!end)
            return false;
        size = (size_t)(end - rest.ptr) + 1;
        *out = (struct wf_datum){{rest.ptr, size - 1}, WF_PLAIN};
    }
    *offset = at + size;
    return size > 0;
}

/* Null bitmaps have a set bit for each value that is present. */
static inline bool
wf_is_null(const uint8_t *bitmap, size_t index)
{
    return bitmap && !(bitmap[index / 8] >> (index % 8) & 1);
}

#endif
