/*
 * A numeric is a u16 of sign and scale, with the weight in it (short form) or in an i16 after it,
 * then u16 digits in base 10000. The weight is the power of the first; zeros at the end are left
 * out.
 */
#include "decoder.h"

enum {
    FORM_MASK = 0xC000,
    LONG_NEGATIVE = 0x4000,
    LONG_SCALE_MASK = 0x3FFF,
    SHORT_FORM = 0x8000,
    SHORT_NEGATIVE = 0x2000,
    SHORT_SCALE_MASK = 0x1F80,
    SHORT_SCALE_SHIFT = 7,
    SHORT_WEIGHT_SIGN = 0x0040,
    SHORT_WEIGHT_MASK = 0x003F,
    SPECIAL_FORM = 0xC000,
    PLUS_INFINITY = 0xD000,
    MINUS_INFINITY = 0xF000,
    BASE = 10000,
};

struct numeric {
    bool negative;
    int weight;
    size_t scale;
    struct wc_bytes digits;
};

static inline uint32_t
digit_at(const struct numeric *number, int index)
{
    size_t at = (size_t)index * 2;
    return index >= 0 && at < number->digits.len ? wc_load_u16(number->digits.ptr + at) : 0;
}

static inline bool
put_finite(struct wc_buf *out, const struct numeric *number)
{
    int weight = number->weight;
    if (number->digits.len % 2 != 0 || (weight > 0 && digit_at(number, 0) == 0))
        return false;
    for (size_t at = 0; at < number->digits.len; at += 2)
        if (wc_load_u16(number->digits.ptr + at) >= BASE)
            return false;

    /* Sign, point, first digit, and what the last one writes past the scale. */
    enum { EXTRA = 1 + 1 + 4 + 3 };
    uint8_t *at = wc_buf_reserve(out, (size_t)WC_MAX(weight, 0) * 4 + number->scale + EXTRA);
    *at = '-';
    at = wf_write_uint(at + number->negative, weight < 0 ? 0 : digit_at(number, 0));
    for (int i = 1; i <= weight; i++)
        at = wf_write_4_digits(at, digit_at(number, i));

    if (number->scale > 0) {
        *at++ = '.';
        int next = weight + 1;
        for (size_t done = 0; done < number->scale; done += 4)
            wf_write_4_digits(at + done, digit_at(number, next++));
        at += number->scale;
    }
    wc_buf_end_at(out, at);
    return true;
}

static bool
put_numeric(struct wc_buf *out, struct wc_bytes value)
{
    const uint8_t *first = wf_take(&value, sizeof(uint16_t));
    if (!first)
        return false;

    int header = wc_load_u16(first);
    struct numeric number;
    if ((header & FORM_MASK) == SHORT_FORM) {
        number.negative = header & SHORT_NEGATIVE;
        number.scale = (size_t)(header & SHORT_SCALE_MASK) >> SHORT_SCALE_SHIFT;
        number.weight = (header & SHORT_WEIGHT_MASK) - (header & SHORT_WEIGHT_SIGN);
    } else if ((header & FORM_MASK) == SPECIAL_FORM) {
        if (header == MINUS_INFINITY)
            wc_buf_putc(out, '-');
        wc_buf_puts(out, header == PLUS_INFINITY || header == MINUS_INFINITY ? "Infinity" : "NaN");
        return true;
    } else {
        const uint8_t *weight = wf_take(&value, sizeof(int16_t));
        if (!weight)
            return false;
        number.negative = header & LONG_NEGATIVE;
        number.scale = (size_t)header & LONG_SCALE_MASK;
        number.weight = (int16_t)wc_load_u16(weight);
    }
    number.digits = value;
    return put_finite(out, &number);
}

bool
wf_put_embedded_numeric(struct wc_buf *out, struct wc_bytes bytes)
{
    struct wf_datum datum;
    return wf_varlena_read(bytes, &datum) > 0 && datum.form == WF_PLAIN &&
           put_numeric(out, datum.bytes);
}

WF_PRINT_FN(print_numeric)
{
    return put_numeric(out, value) ? WC_OK : wf_malformed(printer, type, "bad digits");
}

const struct wf_decoder wf_numeric_decoders[] = {
    {"numeric_out", print_numeric, -1, WF_TEXT_NUMBER, false},
    {0},
};
