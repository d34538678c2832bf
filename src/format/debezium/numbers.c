/* Numbers as Java prints them, and decimals as Kafka Connect encodes them. */
#include <stdlib.h>

#include "debezium.h"
#include "walfmt/floats.h"

/* A decimal number, as its digits before and after the point. */
struct number {
    bool negative;
    struct wc_bytes whole;
    struct wc_bytes fraction;
};

static bool
take_decimal(struct wc_bytes *text, struct number *out)
{
    out->negative = take_char(text, '-');
    out->whole = take_digits(text);
    out->fraction = take_char(text, '.') ? take_digits(text) : (struct wc_bytes){text->ptr, 0};
    return out->whole.len > 0;
}

static inline char
digit_at(const struct number *number, size_t place)
{
    if (place < number->whole.len)
        return (char)number->whole.ptr[place];
    place -= number->whole.len;
    return (char)(place < number->fraction.len ? number->fraction.ptr[place] : '0');
}

static void
drop_trailing_zeros(struct wc_bytes *digits)
{
    while (digits->len > 0 && digits->ptr[digits->len - 1] == '0')
        digits->len--;
}

bool
convert_integer(const struct converting *converting, struct wc_bytes text)
{
    struct wc_bytes rest = text;
    take_char(&rest, '-');
    struct wc_bytes digits = take_digits(&rest);
    wc_buf_put(converting->out, text.ptr, text.len);
    return digits.len > 0 && rest.len == 0 && (digits.ptr[0] != '0' || digits.len == 1);
}

static void
put_digits(const struct number *number, size_t from, size_t end, struct wc_buf *out)
{
    for (size_t i = from; i < end; i++)
        wc_buf_putc(out, digit_at(number, i));
}

bool
convert_float(const struct converting *converting, struct wc_bytes text)
{
    enum { LEAST_PLAIN_POWER = -3, MOST_PLAIN_POWER = 6 };
    struct wc_buf *out = converting->out;
    struct number number;
    if (is_text(text, "NaN") || is_text(text, "Infinity") || is_text(text, "-Infinity"))
        return convert_string(converting, text);
    if (!take_decimal(&text, &number))
        return false;
    int64_t power = 0;
    if (take_char(&text, 'e')) {
        bool shrinks = !take_char(&text, '+') && take_char(&text, '-');
        if (!take_number(&text, &power))
            return false;
        power = shrinks ? -power : power;
    }

    size_t first = 0;
    size_t end = number.whole.len + number.fraction.len;
    while (first < end && digit_at(&number, first) == '0')
        first++;
    while (end > first && digit_at(&number, end - 1) == '0')
        end--;
    power = first == end ? 0 : power + (int64_t)number.whole.len - (int64_t)first - 1;
    bool is_plain = power >= LEAST_PLAIN_POWER && power <= MOST_PLAIN_POWER;
    if (number.negative)
        wc_buf_putc(out, '-');
    if (is_plain && power < 0) {
        wc_buf_put(out, "0.00", (size_t)(1 - power));
        put_digits(&number, first, end, out);
        return text.len == 0;
    }
    size_t point = first + 1 + (is_plain ? (size_t)power : 0);
    put_digits(&number, first, point, out);
    wc_buf_putc(out, '.');
    put_digits(&number, point, WC_MAX(end, point + 1), out);
    if (!is_plain) {
        wc_buf_putc(out, 'E');
        wc_buf_put_int(out, power);
    }
    return text.len == 0;
}

/* For text that may have more digits than the float does. */
bool
convert_rounded_float(const struct converting *converting, struct wc_bytes text)
{
    struct wc_buf *room = &converting->rooms[ROOM_WORK];
    char *end;
    double value = strtod(as_c_string(text, room), &end);
    if (*end || text.len == 0)
        return false;
    room->len = 0;
    if (converting->mapping->kind == AS_FLOAT)
        wf_put_float4(room, (float)value);
    else
        wf_put_float8(room, value);
    return convert_float(converting, wc_buf_bytes(room));
}

/* The number times ten to the scale, as the fewest bytes of big-endian two's complement. */
static void
put_unscaled(const struct converting *converting, const struct number *number, size_t scale)
{
    enum { DIGITS_AT_ONCE = 9 };
    size_t digits = number->whole.len + scale;
    size_t room = digits / DIGITS_AT_ONCE + 2;
    converting->rooms[ROOM_WORK].len = 0;
    uint32_t *limbs = (void *)wc_buf_reserve(&converting->rooms[ROOM_WORK], room * sizeof *limbs);
    size_t count = 0;
    for (size_t place = 0; place < digits;) {
        uint64_t carry = 0;
        uint64_t factor = 1;
        for (size_t end = WC_MIN(place + DIGITS_AT_ONCE, digits); place < end; place++) {
            carry = carry * 10 + (uint64_t)(digit_at(number, place) - '0');
            factor *= 10;
        }
        for (size_t i = 0; i < count; i++, carry >>= 32)
            limbs[i] = (uint32_t)(carry += limbs[i] * factor);
        if (carry)
            limbs[count++] = (uint32_t)carry;
    }
    limbs[count++] = 0;
    for (size_t i = 0, carry = 1; number->negative && i < count; i++) {
        limbs[i] = ~limbs[i] + (uint32_t)carry;
        carry &= limbs[i] == 0;
    }

    uint8_t *bytes = (uint8_t *)limbs;
    size_t len = count * sizeof *limbs;
    while (len > 1 && bytes[len - 1] == (bytes[len - 2] & 0x80 ? 0xFF : 0))
        len--;
    for (size_t i = 0; i < len / 2; i++) {
        uint8_t low = bytes[i];
        bytes[i] = bytes[len - 1 - i];
        bytes[len - 1 - i] = low;
    }
    debezium_put_bytes(converting->out, (struct wc_bytes){bytes, len});
}

/* False if that would lose a digit. */
static bool
read_to_scale(struct wc_bytes text, int32_t scale, struct number *out)
{
    if (!take_decimal(&text, out) || text.len > 0)
        return false;
    drop_trailing_zeros(&out->fraction);
    return out->fraction.len <= (size_t)scale;
}

bool
convert_decimal(const struct converting *converting, struct wc_bytes text)
{
    struct number number;
    if (!read_to_scale(text, converting->mapping->scale, &number))
        return false;
    put_unscaled(converting, &number, (size_t)converting->mapping->scale);
    return true;
}

bool
convert_variable_decimal(const struct converting *converting, struct wc_bytes text)
{
    struct number number;
    if (!read_to_scale(text, INT32_MAX, &number))
        return false;
    PUT_LITERAL(converting->out, "{\"scale\":");
    wc_buf_put_uint(converting->out, number.fraction.len);
    PUT_LITERAL(converting->out, ",\"value\":");
    put_unscaled(converting, &number, number.fraction.len);
    wc_buf_putc(converting->out, '}');
    return true;
}

bool
convert_decimal_string(const struct converting *converting, struct wc_bytes text)
{
    const char *special = is_text(text, "NaN")         ? "NAN"
                          : is_text(text, "Infinity")  ? "POSITIVE_INFINITY"
                          : is_text(text, "-Infinity") ? "NEGATIVE_INFINITY"
                                                       : NULL;
    if (special)
        return convert_string(converting, wc_bytes_of(special));
    struct number number;
    if (!take_decimal(&text, &number))
        return false;
    size_t scale = WC_MAX(number.fraction.len, (size_t)converting->mapping->scale);
    wc_buf_puts(converting->out, number.negative ? "\"-" : "\"");
    wc_buf_put(converting->out, number.whole.ptr, number.whole.len);
    if (scale > 0)
        wc_buf_putc(converting->out, '.');
    put_digits(&number, number.whole.len, number.whole.len + scale, converting->out);
    wc_buf_putc(converting->out, '"');
    return text.len == 0;
}

void
debezium_plain_money(struct wc_bytes text, unsigned fraction_digits, struct wc_buf *out)
{
    size_t digits = 0;
    for (size_t i = 0; i < text.len; i++)
        digits += text.ptr[i] >= '0' && text.ptr[i] <= '9';
    if (memchr(text.ptr, '-', text.len) || memchr(text.ptr, '(', text.len))
        wc_buf_putc(out, '-');
    for (size_t i = 0; i < text.len; i++) {
        if (text.ptr[i] < '0' || text.ptr[i] > '9')
            continue;
        if (digits-- == fraction_digits)
            wc_buf_putc(out, '.');
        wc_buf_putc(out, (char)text.ptr[i]);
    }
}
