/* Composites and enums: the types whose definitions can change under stored values. */
#include "decoder.h"

#include <stdlib.h>

/* i32 typmod, u32 type, 6 unused bytes; then the same as a WAL tuple. */
enum { COMPOSITE_HEADER_SIZE = 14 };

static const struct wf_quoting quoting = {WF_QUOTE_IN_COMPOSITE, ',', false};

/* A trigger's OLD is the row as it was stored, which may be from before a column's fast default. */
static enum wc_status
print_missing(struct wf_printer *printer, const struct wf_type *type, struct wf_missing missing,
              struct wc_buf *out)
{
    if (missing.error) {
        *printer->err = *missing.error;
        return wc_context(printer->err, "a field of %s", type->name);
    }
    if (!missing.text)
        return WC_OK;
    size_t start = out->len;
    wc_buf_puts(out, missing.text);
    return wf_member_quote(printer, type, start, quoting, out);
}

WF_PRINT_FN(print_composite)
{
    struct wf_tuple tuple;
    if (!wf_take(&value, COMPOSITE_HEADER_SIZE))
        return wf_truncated(printer, type);
    if (wf_tuple_parse(value, &tuple, printer->err) != WC_OK)
        return wc_context(printer->err, "malformed %s value", type->name);

    size_t offset = 0;
    size_t start = out->len;
    bool first = true;
    wc_buf_putc(out, '(');
    for (size_t i = 0; i < type->field_count; i++) {
        struct wf_datum field = {.form = WF_NULL};
        if (i < tuple.column_count && !wf_is_null(tuple.nulls, i) &&
            !wf_datum_next(tuple.columns, &offset, type->field_storage[i], &field))
            return wf_truncated(printer, type);
        if (!type->field_types[i])
            continue;

        if (!first)
            wc_buf_putc(out, ',');
        first = false;
        if (field.form != WF_NULL)
            WC_TRY(wf_member_print(printer, type->field_types[i], field, quoting, out));
        else if (i >= tuple.column_count && type->field_missing)
            WC_TRY(print_missing(printer, type, type->field_missing[i], out));
        WC_TRY(wf_check_length(printer, type, out->len - start));
    }
    wc_buf_putc(out, ')');
    return WC_OK;
}

static int
compare_labels(const void *left, const void *right)
{
    uint32_t a = ((const struct wf_label *)left)->oid;
    uint32_t b = ((const struct wf_label *)right)->oid;
    return (a > b) - (a < b);
}

WF_PRINT_FN(print_enum)
{
    struct wf_label key = {.oid = wc_load_u32(value.ptr)};
    const struct wf_label *label = NULL;
    if (type->label_count > 0)
        label = bsearch(&key, type->labels, type->label_count, sizeof key, compare_labels);
    if (!label)
        return wc_fail(printer->err, WC_CORRUPT, "enum %s has no label with OID %u", type->name,
                       key.oid);
    wc_buf_puts(out, label->text);
    return WC_OK;
}

const struct wf_decoder wf_composite_decoders[] = {
    {"record_out", print_composite, -1, WF_TEXT_ANY, false},
    {"enum_out", print_enum, 4, WF_TEXT_ANY, false},
    {0},
};
