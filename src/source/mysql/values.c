#include "values.h"

#include "walfmt/value.h"

enum { GROUP_DIGITS = 9, MICROS_BITS = 24 };

static const uint32_t powers_of_ten[] = {1,      10,      100,      1000,      10000,
                                         100000, 1000000, 10000000, 100000000, 1000000000};

static inline uint8_t *
write_digits(uint8_t *at, uint32_t value, unsigned count)
{
    unsigned left = count;
    for (; left >= 2; left -= 2, value /= 100) {
        uint32_t tens = value % 100 / 10;
        at[left - 2] = (uint8_t)('0' + tens);
        at[left - 1] = (uint8_t)('0' + value % 100 - 10 * tens);
    }
    if (left > 0)
        at[0] = (uint8_t)('0' + value % 10);
    return at + count;
}

struct decimal {
    struct wire *wire;
    uint64_t flip; /* a negative number has every bit inverted */
    bool started;  /* and the very first bit is inverted once more */
};

static inline uint8_t *
write_group(struct decimal *decimal, uint8_t *at, unsigned digits)
{
    static const uint8_t widths[] = {0, 1, 1, 2, 2, 3, 3, 4, 4, 4};
    if (digits == 0)
        return at;
    unsigned bits = 8U * widths[digits];
    uint64_t value = wire_big_endian(decimal->wire, widths[digits]) ^ decimal->flip;
    value = (value ^ (uint64_t)!decimal->started << (bits - 1)) & ((UINT64_C(1) << bits) - 1);
    decimal->started = true;
    decimal->wire->broken |= value >= powers_of_ten[digits];
    return write_digits(at, (uint32_t)value, digits);
}

/* Big-endian groups of nine digits, counted outwards from the point. */
void
binlog_put_decimal(struct wire *wire, unsigned precision, unsigned scale, struct wc_buf *out)
{
    bool negative = wire->rest.len > 0 && wire->rest.ptr[0] < 0x80;
    struct decimal decimal = {.wire = wire, .flip = negative ? UINT64_MAX : 0};
    if (negative)
        wc_buf_putc(out, '-');
    uint8_t *start = wc_buf_reserve(out, precision + 2);
    *start = '0';
    uint8_t *at = write_group(&decimal, start + 1, (precision - scale) % GROUP_DIGITS);
    for (unsigned left = (precision - scale) / GROUP_DIGITS; left > 0; left--)
        at = write_group(&decimal, at, GROUP_DIGITS);
    uint8_t *first = start;
    while (*first == '0' && first + 1 < at)
        first++;
    memmove(start, first, (size_t)(at - first));
    at -= first - start;

    if (scale > 0)
        *at++ = '.';
    for (unsigned left = scale / GROUP_DIGITS; left > 0; left--)
        at = write_group(&decimal, at, GROUP_DIGITS);
    wc_buf_end_at(out, write_group(&decimal, at, scale % GROUP_DIGITS));
}

static void
put_day(uint32_t year, uint32_t month, uint32_t day, struct wc_buf *out)
{
    uint8_t *at = write_digits(wc_buf_reserve(out, 10), year, 4);
    *at++ = '-';
    at = write_digits(at, month, 2);
    *at++ = '-';
    wc_buf_end_at(out, write_digits(at, day, 2));
}

/* Hours, then six bits each of minutes and seconds. */
static void
put_clock(uint32_t fields, uint32_t micros, struct wc_buf *out)
{
    uint32_t hours = fields >> 12;
    uint8_t *at = write_digits(wc_buf_reserve(out, 16), hours, hours > 99 ? 3 : 2);
    *at++ = ':';
    at = write_digits(at, fields >> 6 & 63, 2);
    *at++ = ':';
    at = write_digits(at, fields & 63, 2);
    *at++ = '.';
    wc_buf_end_at(out, write_digits(at, micros, 6));
}

static void
trim_fraction(struct wc_buf *out)
{
    while (out->ptr[out->len - 1] == '0')
        out->len--;
    out->len -= out->ptr[out->len - 1] == '.';
}

static uint32_t
micros_of(uint64_t packed)
{
    return (uint32_t)(packed & ((1U << MICROS_BITS) - 1));
}

void
binlog_put_packed_date(int64_t packed, struct wc_buf *out)
{
    uint32_t fields = (uint32_t)((uint64_t)packed >> (MICROS_BITS + 17));
    put_day((fields >> 5) / 13, (fields >> 5) % 13, fields & 31, out);
}

void
binlog_put_packed_time(int64_t packed, struct wc_buf *out)
{
    uint64_t size = packed < 0 ? -(uint64_t)packed : (uint64_t)packed;
    if (packed < 0)
        wc_buf_putc(out, '-');
    put_clock((uint32_t)(size >> MICROS_BITS), micros_of(size), out);
}

void
binlog_put_packed_datetime(int64_t packed, struct wc_buf *out)
{
    binlog_put_packed_date(packed, out);
    wc_buf_putc(out, ' ');
    put_clock((uint32_t)((uint64_t)packed >> MICROS_BITS) & 0x1FFFF, micros_of((uint64_t)packed),
              out);
}

void
binlog_put_date(struct wire *wire, struct wc_buf *out)
{
    uint32_t fields = (uint32_t)wire_uint(wire, 3);
    wire->broken |= fields >> 9 > 9999;
    put_day(fields >> 9, fields >> 5 & 15, fields & 31, out);
}

/* A fraction has a byte for every two digits. */
static unsigned
fraction_width(unsigned scale)
{
    return (scale + 1) / 2;
}

static uint32_t
fraction_micros(struct wire *wire, uint64_t fraction, unsigned scale)
{
    unsigned digits = 2 * fraction_width(scale);
    wire->broken |= fraction >= powers_of_ten[digits];
    return (uint32_t)fraction * powers_of_ten[6 - digits];
}

/* Whole and fraction are one number, which is offset so that it sorts. */
void
binlog_put_time(struct wire *wire, unsigned scale, struct wc_buf *out)
{
    unsigned bits = 8 * fraction_width(scale);
    int64_t value = (int64_t)wire_big_endian(wire, 3 + bits / 8) - (INT64_C(0x800000) << bits);
    uint64_t size = (uint64_t)(value < 0 ? -value : value);
    if (value < 0)
        wc_buf_putc(out, '-');
    wire->broken |= size >> bits >> 12 > 999;
    put_clock((uint32_t)(size >> bits), fraction_micros(wire, size & ((1U << bits) - 1), scale),
              out);
    trim_fraction(out);
}

static uint32_t
take_micros(struct wire *wire, unsigned scale)
{
    return fraction_micros(wire, wire_big_endian(wire, fraction_width(scale)), scale);
}

void
binlog_put_datetime(struct wire *wire, unsigned scale, struct wc_buf *out)
{
    uint64_t fields = wire_big_endian(wire, 5) - (UINT64_C(1) << 39);
    wire->broken |= (fields >> 22) / 13 > 9999;
    binlog_put_packed_datetime((int64_t)(fields << MICROS_BITS | take_micros(wire, scale)), out);
    trim_fraction(out);
}

void
binlog_put_timestamp(struct wire *wire, unsigned scale, struct wc_buf *out)
{
    int64_t seconds = (int64_t)wire_big_endian(wire, 4);
    uint32_t micros = take_micros(wire, scale);
    if (seconds == 0 && micros == 0)
        wc_buf_puts(out, "0000-00-00 00:00:00+00");
    else
        wf_timestamptz_print(pg_micros_of_unix(seconds * 1000000 + micros), out);
}
