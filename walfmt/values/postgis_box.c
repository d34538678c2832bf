/* PostGIS's types of fixed length: box2d, box3d and spheroid. */
#include "decoder.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_DECIMALS = 15 };

/* digits times ten to the power of exponent. */
struct decimal {
    uint64_t digits;
    int exponent;
};

static struct decimal
parse_decimal(const char *text)
{
    struct decimal number = {0};
    for (bool in_fraction = false; *text && *text != 'e'; text++) {
        if (*text == '.') {
            in_fraction = true;
        } else {
            number.digits = number.digits * 10 + (uint64_t)(*text - '0');
            number.exponent -= in_fraction;
        }
    }
    if (*text)
        number.exponent += (int)strtol(text + 1, NULL, 10);
    return number;
}

/* The fewest digits that read back as size, which is positive. Borrows the room after out. */
static struct decimal
shortest_decimal(struct wc_buf *out, double size)
{
    /* PostgreSQL avoids a decimal halfway between two float8s, such as 1e23. PostGIS does not. */
    for (int decimals = 14; size >= 0x1p53 && decimals <= 15; decimals++) {
        char text[32];
        (void)snprintf(text, sizeof text, "%.*e", decimals, size);
        if (strtod(text, NULL) == size)
            return parse_decimal(text);
    }
    size_t start = out->len;
    wf_put_float8(out, size);
    struct decimal number = parse_decimal(wc_buf_text(out) + start);
    out->len = start;
    return number;
}

/* Without an exponent or trailing zeros. It is the decimal digits that round, half to even. */
static void
put_rounded(struct wc_buf *out, struct decimal number)
{
    if (number.exponent < -MAX_DECIMALS) {
        uint64_t unit = wf_powers_of_ten[-MAX_DECIMALS - number.exponent];
        uint64_t kept = number.digits / unit;
        bool up = number.digits % unit + kept % 2 > unit / 2;
        number = (struct decimal){kept + up, -MAX_DECIMALS};
    }
    for (; number.exponent < 0 && number.digits % 10 == 0; number.exponent++)
        number.digits /= 10;

    uint64_t unit = wf_powers_of_ten[abs(number.exponent)];
    if (number.exponent >= 0)
        wc_buf_put_uint(out, number.digits * unit);
    else
        wc_buf_printf(out, "%" PRIu64 ".%0*" PRIu64, number.digits / unit, -number.exponent,
                      number.digits % unit);
}

/* As PostGIS prints it since 3.1. */
static void
put_coordinate(struct wc_buf *out, double value)
{
    if (value == 0 || !isfinite(value)) {
        wf_put_float8(out, value == 0 ? 0 : value);
        return;
    }
    if (value < 0)
        wc_buf_putc(out, '-');
    double size = fabs(value);
    struct decimal number = shortest_decimal(out, size);
    if (size > 1e-8 && size < 1e15) {
        put_rounded(out, number);
        return;
    }
    int decimals = 0;
    while (number.digits >= wf_powers_of_ten[decimals + 1])
        decimals++;
    put_rounded(out, (struct decimal){number.digits, -decimals});
    wc_buf_printf(out, "e%+d", number.exponent + decimals);
}

/* Prints pattern with the float8 of that index in place of each digit. */
static enum wc_status
put_corners(struct wc_buf *out, const char *pattern, const uint8_t *coordinates)
{
    for (; *pattern; pattern++) {
        if (*pattern >= '0' && *pattern <= '9')
            put_coordinate(out, wf_load_float8(coordinates + (size_t)(*pattern - '0') * 8));
        else
            wc_buf_putc(out, *pattern);
    }
    return WC_OK;
}

/* 8 bytes of flags and padding, the least and greatest x, the same of y, and unused bytes. */
WF_PRINT_FN(print_box2d)
{
    wc_buf_puts(out, "BOX");
    return put_corners(out, "(0 2,1 3)", value.ptr + 8);
}

/* The least x, y and z, the greatest, and an SRID that is not printed. */
WF_PRINT_FN(print_box3d)
{
    wc_buf_puts(out, "BOX3D");
    return put_corners(out, "(0 1 2,3 4 5)", value.ptr);
}

static void
put_parameter(struct wc_buf *out, double value)
{
    wc_buf_putc(out, ',');
    if (isfinite(value))
        wc_buf_printf(out, "%.15g", value);
    else
        wf_put_float8(out, value);
}

/* Six float8s, of which the first is the major axis and the third the flattening; then a name. */
WF_PRINT_FN(print_spheroid)
{
    /* The type is too short for the longest names, which so lose their end and their zero byte. */
    struct wc_bytes name = wc_bytes_after(value, 6 * sizeof(double));
    wc_buf_puts(out, "SPHEROID(\"");
    wc_buf_put(out, name.ptr, strnlen((const char *)name.ptr, name.len));
    wc_buf_putc(out, '"');
    put_parameter(out, wf_load_float8(value.ptr));
    put_parameter(out, 1 / wf_load_float8(value.ptr + 2 * sizeof(double)));
    wc_buf_putc(out, ')');
    return WC_OK;
}

const struct wf_decoder wf_postgis_box_decoders[] = {
    {"BOX2D_out", print_box2d, 65, WF_TEXT_ANY, false},
    {"BOX3D_out", print_box3d, 52, WF_TEXT_ANY, false},
    {"ellipsoid_out", print_spheroid, 65, WF_TEXT_ANY, false},
    {0},
};
