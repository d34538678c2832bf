#include "types.h"

#include <stdlib.h>

#include "walfmt/floats.h"

static const struct mapping {
    const char *name;
    const char *type;
    const char *unsigned_type; /* where it differs */
    bool keeps_modifiers;
} mappings[] = {
    /* tinyint(1) too: it holds any number, and the binlog does not tell its width. */
    {"tinyint", "smallint", NULL, false},
    {"smallint", "smallint", "integer", false},
    {"mediumint", "integer", NULL, false},
    {"int", "integer", "bigint", false},
    {"bigint", "bigint", "numeric(20,0)", false},
    {"year", "smallint", NULL, false},
    {"decimal", "numeric", NULL, true},
    {"float", "real", NULL, false},
    {"double", "double precision", NULL, false},
    {"bit", "bit", NULL, true},
    {"date", "date", NULL, false},
    /* SELECT does not pad a char. */
    {"char", "character varying", NULL, true},
    {"varchar", "character varying", NULL, true},
    {"json", "json", NULL, false},
    {"uuid", "uuid", NULL, false},
};

static const char *const binary_types[] = {
    "binary",       "varbinary",       "tinyblob",       "blob",
    "mediumblob",   "longblob",        "vector",         "geometry",
    "point",        "linestring",      "polygon",        "multipoint",
    "multipolygon", "multilinestring", "geomcollection", "geometrycollection",
};

/* modifiers is what follows the name. The caller frees the result. */
static char *
nearest_type(struct wc_bytes name, const char *modifiers)
{
    int digits = modifiers[0] == '(' ? (int)strtol(modifiers + 1, NULL, 10) : 0;
    if (wc_bytes_equal(name, wc_bytes_of("time")))
        return wc_format("interval(%d)", digits);
    if (wc_bytes_equal(name, wc_bytes_of("datetime")))
        return wc_format("timestamp(%d) without time zone", digits);
    if (wc_bytes_equal(name, wc_bytes_of("timestamp")))
        return wc_format("timestamp(%d) with time zone", digits);
    for (size_t i = 0; i < ARRAY_LEN(binary_types); i++)
        if (wc_bytes_equal(name, wc_bytes_of(binary_types[i])))
            return wc_strdup("bytea");

    for (const struct mapping *each = mappings; each < mappings + ARRAY_LEN(mappings); each++) {
        if (!wc_bytes_equal(name, wc_bytes_of(each->name)))
            continue;
        if (each->unsigned_type && strstr(modifiers, "unsigned"))
            return wc_strdup(each->unsigned_type);
        if (each->keeps_modifiers && digits > 0)
            return wc_format("%s%.*s)", each->type, (int)strcspn(modifiers, ")"), modifiers);
        return wc_strdup(each->type);
    }
    /* With enum, which can also hold the empty string, and set, inet4 and inet6. */
    return wc_strdup("text");
}

void
mysql_column_set_type(struct column_def *column, const char *column_type)
{
    struct wc_bytes name = {(const uint8_t *)column_type, strcspn(column_type, "( ")};
    char *type = nearest_type(name, column_type + name.len);
    column_def_set_type(column, type);
    free(type);

    char *native_type = wc_strdup(column_type);
    free(column->native_type);
    column->native_type = native_type;
}

void
mysql_select_expression(struct wc_buf *out, const char *quoted_name,
                        const struct column_def *column)
{
    /* MariaDB stores the century that it does not print, and calls year 0 1900. */
    if (column->native_type && strcmp(column->native_type, "year(2)") == 0) {
        wc_buf_printf(out, "YEAR(%s) * (YEAR(%s) > 1900)", quoted_name, quoted_name);
        return;
    }
    wc_buf_puts(out, quoted_name);
    /* A float is otherwise printed with six digits, and a double(m,d) with d. */
    if (column->family == FAMILY_FLOAT4 || column->family == FAMILY_FLOAT8)
        wc_buf_puts(out, " * 1e0");
}

void
mysql_put_bits(struct wc_buf *out, struct wc_bytes number, size_t count)
{
    for (size_t bit = count; bit-- > 0;) {
        bool set = bit / 8 < number.len && number.ptr[number.len - 1 - bit / 8] >> bit % 8 & 1;
        wc_buf_putc(out, set ? '1' : '0');
    }
}

static void
put_float(struct wc_buf *out, enum type_family family, struct wc_bytes text)
{
    size_t start = out->len;
    wc_buf_put(out, text.ptr, text.len);
    double value = strtod(wc_buf_text(out) + start, NULL);
    out->len = start;
    if (family == FAMILY_FLOAT4)
        wf_put_float4(out, (float)value);
    else
        wf_put_float8(out, value);
}

static struct wc_bytes
without_zero_fill(struct wc_bytes number)
{
    while (number.len > 1 && number.ptr[0] == '0' && number.ptr[1] != '.')
        number = wc_bytes_after(number, 1);
    return number;
}

static struct wc_bytes
without_trailing_zeros(struct wc_bytes time)
{
    if (time.len == 0 || !memchr(time.ptr, '.', time.len))
        return time;
    while (time.ptr[time.len - 1] == '0')
        time.len--;
    time.len -= time.ptr[time.len - 1] == '.';
    return time;
}

void
mysql_put_selected(struct wc_buf *out, const struct column_def *column, struct wc_bytes value)
{
    switch (column->family) {
    case FAMILY_FLOAT4:
    case FAMILY_FLOAT8:
        put_float(out, column->family, value);
        return;
    case FAMILY_BIT:
        mysql_put_bits(out, value, (size_t)WC_MAX(column->precision, 1));
        return;
    case FAMILY_BYTEA:
        wc_buf_puts(out, "\\x");
        wc_buf_put_hex(out, value);
        return;
    case FAMILY_INT2:
    case FAMILY_INT4:
    case FAMILY_INT8:
    case FAMILY_NUMERIC:
        value = without_zero_fill(value);
        break;
    case FAMILY_INTERVAL:
    case FAMILY_TIMESTAMP:
    case FAMILY_TIMESTAMPTZ:
        value = without_trailing_zeros(value);
        break;
    default:
        break;
    }
    wc_buf_put(out, value.ptr, value.len);
    if (column->family == FAMILY_TIMESTAMPTZ)
        wc_buf_puts(out, "+00");
}
