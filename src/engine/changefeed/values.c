#include "values.h"

#include "model/array_text.h"

/* More zeros than these stay an exponent, so that a short number cannot become a long one. */
enum { MOST_ADDED_ZEROS = 100 };

static bool
is_digit(uint8_t c)
{
    return c >= '0' && c <= '9';
}

/* number is valid JSON. Gives where its exponent starts, or its end. */
static size_t
find_exponent(struct wc_bytes number, int *exponent)
{
    size_t at = 0;
    while (at < number.len && (number.ptr[at] | 32) != 'e')
        at++;
    *exponent = 0;
    for (size_t i = at + 1; i < number.len && *exponent <= MOST_ADDED_ZEROS; i++)
        if (is_digit(number.ptr[i]))
            *exponent = *exponent * 10 + (number.ptr[i] - '0');
    if (*exponent > MOST_ADDED_ZEROS)
        return number.len;
    if (at < number.len && number.ptr[at + 1] == '-')
        *exponent = -*exponent;
    return at;
}

/* CockroachDB prints 1E+3 and 1.2E-7 where PostgreSQL prints 1000 and 0.00000012. */
static void
put_plain_number(struct wc_bytes number, struct wc_buf *out)
{
    int exponent;
    size_t end = find_exponent(number, &exponent);
    if (end == number.len) {
        wc_buf_put(out, number.ptr, number.len);
        return;
    }
    size_t sign = number.ptr[0] == '-';
    const uint8_t *digits = number.ptr + sign;
    const uint8_t *dot = memchr(digits, '.', end - sign);
    ptrdiff_t count = (ptrdiff_t)(end - sign) - (dot != NULL);
    ptrdiff_t whole = dot ? dot - digits : count;
    ptrdiff_t point = whole + exponent;
    wc_buf_put(out, "-", sign);
    bool leading = true;
    for (ptrdiff_t i = WC_MIN(point - 1, 0); i < WC_MAX(count, point); i++) {
        char digit = (char)(i < 0 || i >= count ? '0' : digits[i + (i >= whole)]);
        if (i == point)
            wc_buf_putc(out, '.');
        leading &= digit == '0' && i < point - 1;
        if (!leading)
            wc_buf_putc(out, digit);
    }
}

/* From ISO 8601's 2019-01-02T03:04:05Z. */
static void
put_time(enum type_family family, struct wc_bytes text, struct wc_buf *out)
{
    bool utc = text.len > 1 && text.ptr[text.len - 1] == 'Z' && is_digit(text.ptr[text.len - 2]);
    size_t start = out->len;
    wc_buf_put(out, text.ptr, text.len - utc);
    for (size_t i = start + 1; i < out->len; i++)
        if (out->ptr[i] == 'T' && is_digit(out->ptr[i - 1]))
            out->ptr[i] = ' ';
    if (utc && family != FAMILY_TIMESTAMP)
        wc_buf_puts(out, "+00");
}

static enum wc_status
put_string(enum type_family family, struct wc_bytes text, struct wc_buf *out, struct wc_error *err)
{
    if (family == FAMILY_BYTEA && (text.len < 2 || memcmp(text.ptr, "\\x", 2) != 0)) {
        wc_buf_puts(out, "\\x");
        wc_buf_put_hex(out, text);
    } else if (memchr(text.ptr, 0, text.len)) {
        return wc_fail(err, WC_CORRUPT,
                       "it has the character U+0000, which text cannot hold; make the target's "
                       "column a binary one");
    } else if (family == FAMILY_TIMESTAMP || family == FAMILY_TIMESTAMPTZ ||
               family == FAMILY_TIMETZ) {
        put_time(family, text, out);
    } else {
        wc_buf_put(out, text.ptr, text.len);
    }
    return WC_OK;
}

/* What encode_json_value_null_as_object sends, to tell JSON's null from SQL's. */
static bool
is_json_null(struct wc_bytes raw)
{
    return wc_bytes_equal(raw, wc_bytes_of("{\"__crdb_json_null__\": true}")) ||
           wc_bytes_equal(raw, wc_bytes_of("{\"__crdb_json_null__\":true}"));
}

static bool
is_json(enum type_family family)
{
    return family == FAMILY_JSON || family == FAMILY_JSONB;
}

static enum wc_status
put_scalar(enum type_family family, const struct json_member *value, struct wc_buf *out,
           struct wc_error *err)
{
    bool exact = family == FAMILY_NUMERIC || (family >= FAMILY_INT2 && family <= FAMILY_INT8);
    bool truth = value->kind == JSON_TRUE || value->kind == JSON_FALSE;
    if (is_json(family) && is_json_null(value->raw))
        wc_buf_puts(out, "null");
    else if (value->kind == JSON_STRING && !is_json(family))
        return put_string(family, value->text, out, err);
    else if (value->kind == JSON_NUMBER && exact)
        put_plain_number(value->raw, out);
    else if (truth && (exact || family == FAMILY_BOOL))
        wc_buf_putc(out, (exact ? "01" : "ft")[value->kind == JSON_TRUE]);
    else
        wc_buf_put(out, value->raw.ptr, value->raw.len);
    return WC_OK;
}

struct array {
    const struct base_type *element;
    struct wc_buf *out;
    struct wc_buf text;
    size_t count;
};

static enum wc_status put_array(const struct base_type *element, struct wc_bytes json,
                                struct wc_buf *out, struct wc_error *err);

static bool
needs_quotes(struct wc_buf *text, char delimiter)
{
    const char *chars = wc_buf_text(text);
    return !*chars || strcasecmp(chars, "null") == 0 || strchr(chars, delimiter) ||
           strpbrk(chars, "{}\"\\ \t\n\r\v\f");
}

static enum wc_status
put_element(void *context, const struct json_member *value, struct wc_error *err)
{
    struct array *array = context;
    struct wc_buf *out = array->out;
    char delimiter = (char)(array->element->delimiter ? array->element->delimiter : ',');
    if (array->count++ > 0)
        wc_buf_putc(out, delimiter);
    if (value->kind == JSON_NULL) {
        wc_buf_puts(out, "NULL");
        return WC_OK;
    }
    if (value->kind == JSON_ARRAY && !is_json(array->element->family))
        return put_array(array->element, value->raw, out, err);

    array->text.len = 0;
    WC_TRY(put_scalar(array->element->family, value, &array->text, err));
    if (needs_quotes(&array->text, delimiter))
        array_put_quoted(wc_buf_bytes(&array->text), out);
    else
        wc_buf_put(out, array->text.ptr, array->text.len);
    return WC_OK;
}

static enum wc_status
put_array(const struct base_type *element, struct wc_bytes json, struct wc_buf *out,
          struct wc_error *err)
{
    struct array array = {.element = element, .out = out};
    wc_buf_putc(out, '{');
    enum wc_status status = json_each(json, JSON_ARRAY, put_element, &array, err);
    wc_buf_putc(out, '}');
    wc_buf_free(&array.text);
    return status;
}

enum wc_status
changefeed_value_put(const struct column_def *column, const struct json_member *value,
                     struct wc_buf *out, struct wc_error *err)
{
    if (column->family == FAMILY_ARRAY && value->kind == JSON_ARRAY)
        return put_array(&column->element, value->raw, out, err);
    return put_scalar(column->family, value, out, err);
}
