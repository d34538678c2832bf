#include "float_text.h"

#include <ctype.h>
#include <stdlib.h>

#include "walfmt/floats.h"

static const struct base_type *
scalar_of(const struct column_def *column)
{
    return column->family == FAMILY_ARRAY ? &column->element : &column->base;
}

bool
column_has_floats(const struct column_def *column)
{
    static const char *const geometric[] = {"point", "line",    "lseg",  "box",
                                            "path",  "polygon", "circle"};
    const struct base_type *type = scalar_of(column);
    for (size_t i = 0; i < ARRAY_LEN(geometric) && type->family == FAMILY_OTHER && type->name; i++)
        if (strcmp(type->name, geometric[i]) == 0)
            return true;
    return type->family == FAMILY_FLOAT4 || type->family == FAMILY_FLOAT8;
}

/* Returns the length of the number that text starts with. Its sign has been copied already. */
static size_t
put_number(struct wc_bytes text, bool is_single, struct wc_buf *out)
{
    char digits[40] = "";
    char *end;
    memcpy(digits, text.ptr, WC_MIN(text.len, sizeof digits - 1));
    if (is_single)
        wf_put_float4(out, strtof(digits, &end));
    else
        wf_put_float8(out, strtod(digits, &end));
    return (size_t)(end - digits);
}

void
float_text_shorten(const struct column_def *column, struct wc_bytes text, struct wc_buf *out)
{
    /* An array may start with its bounds, as in [0:1]={1,2}. */
    bool in_bounds = column->family == FAMILY_ARRAY;
    while (text.len > 0) {
        size_t len = 1;
        in_bounds &= *text.ptr != '{';
        if (in_bounds || !isdigit(*text.ptr))
            wc_buf_putc(out, (char)*text.ptr);
        else
            len = put_number(text, scalar_of(column)->family == FAMILY_FLOAT4, out);
        text = wc_bytes_after(text, len);
    }
}

void
float_text_shorten_line(const struct table_def *table, struct wc_bytes line, struct wc_buf *out)
{
    for (size_t i = 0; i < table->column_count; i++) {
        const uint8_t *tab = memchr(line.ptr, '\t', line.len);
        struct wc_bytes field = {line.ptr, tab ? (size_t)(tab + 1 - line.ptr) : line.len};
        if (column_has_floats(&table->columns[i]))
            float_text_shorten(&table->columns[i], field, out);
        else
            wc_buf_put(out, field.ptr, field.len);
        line = wc_bytes_after(line, field.len);
    }
    wc_buf_put(out, line.ptr, line.len);
}
