#include "reading.h"

#include <stdlib.h>

#include "walfmt/floats.h"

/* Limits exponents, so that no number is huge in plain digits. numeric's own limit is lower. */
enum { MOST_EXPONENT = 200000 };

static bool
take(struct wc_bytes *text, const char *word)
{
    size_t len = strlen(word);
    if (text->len < len || memcmp(text->ptr, word, len) != 0)
        return false;
    *text = wc_bytes_after(*text, len);
    return true;
}

static struct wc_bytes
take_digits(struct wc_bytes *text)
{
    struct wc_bytes digits = {text->ptr, 0};
    while (digits.len < text->len && text->ptr[digits.len] >= '0' && text->ptr[digits.len] <= '9')
        digits.len++;
    *text = wc_bytes_after(*text, digits.len);
    return digits;
}

/* Whether it was a minus. */
static bool
take_sign(struct wc_bytes *text)
{
    return !take(text, "+") && take(text, "-");
}

static bool
take_exponent(struct wc_bytes *text, long *exponent)
{
    *exponent = 0;
    if (!take(text, "e") && !take(text, "E"))
        return true;
    bool negative = take_sign(text);
    struct wc_bytes digits = take_digits(text);
    for (size_t i = 0; i < digits.len && *exponent <= MOST_EXPONENT; i++)
        *exponent = *exponent * 10 + digits.ptr[i] - '0';
    bool fits = digits.len > 0 && *exponent <= MOST_EXPONENT;
    *exponent *= negative ? -1 : 1;
    return fits;
}

bool
decimal_parse(struct wc_bytes text, struct decimal *out)
{
    if (text.len == 0)
        return false;
    bool negative = take_sign(&text);
    struct wc_bytes whole = take_digits(&text);
    size_t fraction = take(&text, ".") ? take_digits(&text).len : 0;
    const uint8_t *first = whole.ptr, *point = whole.ptr + whole.len, *end = text.ptr;
    long exponent;
    if (whole.len + fraction == 0 || !take_exponent(&text, &exponent) || text.len > 0)
        return false;
    while (first < end && (*first == '0' || *first == '.'))
        first++;
    while (end > first && (end[-1] == '0' || end[-1] == '.'))
        end--;
    *out = (struct decimal){0};
    if (first < end)
        *out = (struct decimal){negative,
                                {first, (size_t)(end - first)},
                                end - first - (first < point && point < end),
                                exponent + (point - end) + (end > point)};
    return true;
}

static void
put_zeros(struct wc_buf *out, long count)
{
    for (; count > 0; count--)
        wc_buf_putc(out, '0');
}

void
decimal_put(const struct decimal *decimal, struct wc_buf *out)
{
    long before_point = decimal->count + decimal->exponent;
    wc_buf_puts(out, decimal->negative ? "-" : "");
    if (before_point <= 0)
        wc_buf_puts(out, decimal->count > 0 ? "0." : "0");
    put_zeros(out, -before_point);
    for (size_t i = 0, put = 0; i < decimal->digits.len; i++) {
        if (decimal->digits.ptr[i] == '.')
            continue;
        if (put > 0 && (long)put == before_point)
            wc_buf_putc(out, '.');
        wc_buf_putc(out, (char)decimal->digits.ptr[i]);
        put++;
    }
    put_zeros(out, decimal->exponent);
}

bool
decimal_to_integer(const struct decimal *decimal, int64_t *out)
{
    if (decimal->exponent < 0 || decimal->count + decimal->exponent > 19)
        return false;
    uint64_t size = 0;
    for (size_t i = 0; i < decimal->digits.len; i++)
        if (decimal->digits.ptr[i] != '.')
            size = size * 10 + decimal->digits.ptr[i] - '0';
    for (long i = 0; i < decimal->exponent; i++)
        size *= 10;
    *out = (int64_t)(decimal->negative ? 0 - size : size);
    return size <= (uint64_t)INT64_MAX + decimal->negative;
}

double
float_parse(struct wc_bytes text, bool is_single, struct wc_buf *scratch)
{
    char *copy = (char *)wc_buf_reserve(scratch, text.len + 1);
    if (text.len > 0)
        memcpy(copy, text.ptr, text.len);
    copy[text.len] = '\0';
    return is_single ? strtof(copy, NULL) : strtod(copy, NULL);
}

void
float_put_shortest(struct wc_bytes text, bool is_single, struct wc_buf *out)
{
    double value = float_parse(text, is_single, out);
    if (is_single)
        wf_put_float4(out, (float)value);
    else
        wf_put_float8(out, value);
}

static bool
decimal_equal(const struct decimal *a, const struct decimal *b)
{
    if (a->negative != b->negative || a->count != b->count || a->exponent != b->exponent)
        return false;
    for (size_t i = 0, j = 0; i < a->digits.len; i++, j++) {
        i += a->digits.ptr[i] == '.';
        j += b->digits.ptr[j] == '.';
        if (a->digits.ptr[i] != b->digits.ptr[j])
            return false;
    }
    return true;
}

bool
float_keeps(struct wc_bytes text, bool is_single, struct wc_buf *scratch)
{
    size_t start = scratch->len;
    float_put_shortest(text, is_single, scratch);
    struct wc_bytes printed = wc_bytes_after(wc_buf_bytes(scratch), start);
    scratch->len = start;
    struct decimal before, after;
    return decimal_parse(text, &before) && decimal_parse(printed, &after) &&
           decimal_equal(&before, &after);
}

/* Three numbers with a separator between them, or nothing. */
static struct wc_bytes
take_triple(struct wc_bytes *text, const char *separator, size_t least_first)
{
    struct wc_bytes rest = *text;
    if (*separator == ':')
        take(&rest, "-");
    if (take_digits(&rest).len < least_first || !take(&rest, separator) ||
        take_digits(&rest).len != 2 || !take(&rest, separator) || take_digits(&rest).len != 2)
        return (struct wc_bytes){0};
    struct wc_bytes triple = {text->ptr, text->len - rest.len};
    *text = rest;
    return triple;
}

static bool
is_all_zero(struct wc_bytes text)
{
    for (size_t i = 0; i < text.len; i++)
        if (text.ptr[i] != '0' && text.ptr[i] != ':')
            return false;
    return true;
}

bool
moment_parse(struct wc_bytes text, struct moment *out)
{
    *out = (struct moment){0};
    if (text.len == 0)
        return false;
    out->date = take_triple(&text, "-", 4);
    struct wc_bytes rest = text;
    if (out->date.len == 0 || take(&rest, " ") || take(&rest, "T"))
        out->clock = take_triple(&rest, ":", 2);
    if (out->clock.len > 0) {
        text = rest;
        if (take(&text, "."))
            out->fraction = take_digits(&text);
        while (out->fraction.len > 0 && out->fraction.ptr[out->fraction.len - 1] == '0')
            out->fraction.len--;
        if (!take(&text, "Z") && (take(&text, "+") || take(&text, "-")))
            do
                out->off_utc |= !is_all_zero(take_digits(&text));
            while (take(&text, ":"));
    }
    out->bc = take(&text, " BC");
    return text.len == 0 && out->date.len + out->clock.len > 0;
}

bool
moment_is_midnight(const struct moment *moment)
{
    return is_all_zero(moment->clock) && moment->fraction.len == 0;
}

void
moment_put(const struct moment *moment, struct wc_buf *out)
{
    wc_buf_put(out, moment->date.ptr, moment->date.len);
    if (moment->date.len == 0 || !moment_is_midnight(moment)) {
        wc_buf_puts(out, moment->date.len > 0 ? " " : "");
        wc_buf_put(out, moment->clock.ptr, moment->clock.len);
        wc_buf_puts(out, moment->fraction.len > 0 ? "." : "");
        wc_buf_put(out, moment->fraction.ptr, moment->fraction.len);
    }
    wc_buf_puts(out, moment->bc ? " BC" : "");
}

bool
array_take_element(struct wc_bytes *rest, struct wc_buf *out)
{
    bool quoted = false, was_quoted = false;
    for (out->len = 0; rest->len > 0;) {
        uint8_t byte = *rest->ptr;
        *rest = wc_bytes_after(*rest, 1);
        if (byte == '"') {
            quoted = !quoted;
            was_quoted = true;
        } else if (byte == '\\' && rest->len > 0) {
            wc_buf_putc(out, (char)*rest->ptr);
            *rest = wc_bytes_after(*rest, 1);
        } else if (quoted || !strchr("{},", byte)) {
            wc_buf_putc(out, (char)byte);
        } else if (byte != '{' &&
                   (was_quoted ||
                    (out->len > 0 && !wc_bytes_equal(wc_buf_bytes(out), wc_bytes_of("NULL"))))) {
            return true;
        } else {
            out->len = 0; /* the bounds, or a NULL */
        }
    }
    return false;
}
