/*
 * A container is a u32 of count and kind, a u32 entry for each child (an object has all its keys,
 * then all its values), and the children's data. An entry has the child's kind and its length, or
 * now and then where it ends. Numbers and containers start with padding to a multiple of four.
 */
#include "decoder.h"
#include "walfmt/json.h"

enum { LOW_BITS = 0x0FFFFFFF, KIND_SHIFT = 28 };
enum container_kind { ARRAY_OF_ONE_SCALAR = 5, OBJECT = 2, ARRAY = 4 };
enum child_kind { STRING, NUMBER, IS_FALSE, IS_TRUE, IS_NULL, CONTAINER };

struct children {
    const uint8_t *entry; /* the next child's */
    struct wc_bytes data;
    size_t offset; /* of the next child in data */
};

static enum wc_status print_container(struct wf_printer *printer, const struct wf_type *type,
                                      struct wc_bytes bytes, unsigned depth, struct wc_buf *out);

/* Moves past the next child, and returns its entry. The caller checks the offset. */
static inline uint32_t
skip_child(struct children *children)
{
    uint32_t entry = wc_load_u32(children->entry);
    children->entry += sizeof entry;
    children->offset = (entry >> 31 ? 0 : children->offset) + (entry & LOW_BITS);
    return entry;
}

__attribute__((always_inline)) static inline enum wc_status
print_child(struct wf_printer *printer, const struct wf_type *type, struct children *children,
            unsigned depth, struct wc_buf *out)
{
    size_t start = children->offset;
    enum child_kind kind = skip_child(children) >> KIND_SHIFT & 7;
    if (kind == NUMBER || kind == CONTAINER)
        start = wc_align(start, 4);
    if (WC_UNLIKELY(start > children->offset || children->offset > children->data.len))
        return wf_truncated(printer, type);

    struct wc_bytes bytes = {children->data.ptr + start, children->offset - start};
    switch (kind) {
    case STRING:
        wf_json_put_string(out, bytes);
        return WC_OK;
    case NUMBER:
        return wf_put_embedded_numeric(out, bytes) ? WC_OK
                                                   : wf_malformed(printer, type, "bad number");
    case IS_FALSE:
        wc_buf_puts(out, "false");
        return WC_OK;
    case IS_TRUE:
        wc_buf_puts(out, "true");
        return WC_OK;
    case IS_NULL:
        wc_buf_puts(out, "null");
        return WC_OK;
    case CONTAINER:
        return print_container(printer, type, bytes, depth + 1, out);
    }
    return wf_malformed(printer, type, "unknown kind of element");
}

static enum wc_status
print_container(struct wf_printer *printer, const struct wf_type *type, struct wc_bytes bytes,
                unsigned depth, struct wc_buf *out)
{
    uint32_t header;
    if (depth >= WF_MAX_NESTING)
        return wf_too_deep(printer, type);
    if (!wf_take_u32(&bytes, &header))
        return wf_truncated(printer, type);

    size_t count = header & LOW_BITS;
    enum container_kind kind = header >> KIND_SHIFT;
    if (kind != OBJECT && kind != ARRAY && (kind != ARRAY_OF_ONE_SCALAR || count != 1))
        return wf_malformed(printer, type, "unknown kind of container");
    const uint8_t *entries = wf_take(&bytes, count * (kind == OBJECT ? 8 : 4));
    if (!entries)
        return wf_truncated(printer, type);

    struct children keys = {entries, bytes, 0};
    struct children values = keys;
    if (kind == OBJECT) {
        for (size_t i = 0; i < count; i++)
            if ((skip_child(&values) >> KIND_SHIFT & 7) != STRING)
                return wf_malformed(printer, type, "a key is not a string");
    }

    size_t start = out->len;
    if (kind != ARRAY_OF_ONE_SCALAR)
        wc_buf_putc(out, kind == OBJECT ? '{' : '[');
    for (size_t i = 0; i < count; i++) {
        if (i > 0)
            wc_buf_puts(out, ", ");
        if (kind == OBJECT) {
            WC_TRY(print_child(printer, type, &keys, depth, out));
            wc_buf_puts(out, ": ");
        }
        WC_TRY(print_child(printer, type, &values, depth, out));
        WC_TRY(wf_check_length(printer, type, out->len - start));
    }
    if (kind != ARRAY_OF_ONE_SCALAR)
        wc_buf_putc(out, kind == OBJECT ? '}' : ']');
    return WC_OK;
}

WF_PRINT_FN(print_jsonb)
{
    return print_container(printer, type, value, printer->depth, out);
}

const struct wf_decoder wf_jsonb_decoders[] = {
    {"jsonb_out", print_jsonb, -1, WF_TEXT_ANY, false},
    {0},
};
