/*
 * What a column prints for the text that it was given. Text such as a postal code may look like a
 * number or a date, and is kept only if it reads back the same: 01234 is not 1234.
 */
#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "reading.h"
#include "value.h"

bool
spelling_counts(enum type_family from, enum type_family to)
{
    if (from == FAMILY_BIT || from == FAMILY_VARBIT)
        return family_is_number(to);
    /* MariaDB's inet6 is described as text, so text into text is checked too. */
    bool pads = family_is_text(to) && (from == FAMILY_CHAR || to == FAMILY_CHAR);
    return (family_is_text(from) || from == FAMILY_OTHER) && !pads;
}

static void
put_zeros(struct wc_buf *out, long count)
{
    for (; count > 0; count--)
        wc_buf_putc(out, '0');
}

/* The number after that mark in MySQL's type: 5 after ( and 1 after the comma of decimal(5,1). */
static long
native_modifier(const struct column_def *target, char mark, long otherwise)
{
    const char *at = target->native_type ? strchr(target->native_type, mark) : NULL;
    return at ? strtol(at + 1, NULL, 10) : otherwise;
}

/* -1 for a float that prints as few as it needs. */
static long
decimal_places(const struct column_def *target, enum type_family to, struct wc_bytes text)
{
    if (family_is_float(to))
        return native_modifier(target, ',', -1);
    if (to != FAMILY_NUMERIC)
        return 0;
    if (target->precision > 0)
        return WC_MAX(target->scale, 0);
    const uint8_t *point = memchr(text.ptr, '.', text.len);
    return point ? text.ptr + text.len - point - 1 : 0;
}

/* MySQL 8 leaves an integer's width in its type only for ZEROFILL. */
static long
filled_digits(const struct column_def *target, long places)
{
    bool fills = target->native_type && strstr(target->native_type, "zerofill");
    return fills ? native_modifier(target, '(', 0) - places : 0;
}

static bool
put_number(const struct column_def *target, enum type_family to, struct wc_bytes text,
           struct wc_buf *out)
{
    struct decimal number;
    if (!decimal_parse(text, &number))
        return false;
    long places = decimal_places(target, to, text);
    if (places < 0) {
        float_put_shortest(text, to == FAMILY_FLOAT4, out);
        return true;
    }
    long has = WC_MAX(-number.exponent, 0);
    put_zeros(out, filled_digits(target, places) - WC_MAX(number.count + number.exponent, 1));
    decimal_put(&number, out);
    wc_buf_puts(out, has == 0 && places > 0 ? "." : "");
    put_zeros(out, places - has);
    return true;
}

/* MySQL prints every fractional digit that the column has, and no zone. */
static bool
put_mysql_moment(const struct column_def *target, enum type_family to, struct wc_bytes text,
                 struct wc_buf *out)
{
    struct moment moment;
    if (!moment_parse(text, &moment))
        return false;
    wc_buf_put(out, moment.date.ptr, moment.date.len);
    if (to == FAMILY_DATE)
        return true;
    wc_buf_puts(out, moment.date.len > 0 ? " " : "");
    struct wc_bytes clock = moment.clock.len > 0 ? moment.clock : wc_bytes_of("00:00:00");
    if (*clock.ptr == '-') {
        wc_buf_putc(out, '-');
        clock = wc_bytes_after(clock, 1);
    }
    while (clock.len > strlen("00:00:00") && *clock.ptr == '0')
        clock = wc_bytes_after(clock, 1);
    wc_buf_put(out, clock.ptr, clock.len);
    long digits = native_modifier(target, '(', 0);
    wc_buf_puts(out, digits > 0 ? "." : "");
    wc_buf_put(out, moment.fraction.ptr, moment.fraction.len);
    put_zeros(out, digits - (long)moment.fraction.len);
    return true;
}

static bool
put_uuid(struct wc_bytes text, struct wc_buf *out)
{
    for (size_t i = 0, digits = 0; i < text.len; i++) {
        if (!isxdigit(text.ptr[i]))
            continue;
        wc_buf_puts(out, digits >= 8 && digits <= 20 && digits % 4 == 0 ? "-" : "");
        wc_buf_putc(out, (char)tolower(text.ptr[i]));
        digits++;
    }
    return true;
}

static bool
put_address(int family, struct wc_bytes text, struct wc_buf *out)
{
    char spelled[INET6_ADDRSTRLEN] = "";
    struct in6_addr address;
    if (text.len > 0 && text.len < sizeof spelled)
        memcpy(spelled, text.ptr, text.len);
    /* The server may take more forms than this does, and prints none of them. */
    if (inet_pton(family, spelled, &address) != 1)
        return true;
    inet_ntop(family, &address, spelled, sizeof spelled);
    /* MariaDB also shortens a single group of zeros to two colons. */
    char framed[INET6_ADDRSTRLEN + 2];
    snprintf(framed, sizeof framed, ":%s:", spelled);
    const char *zero = strstr(spelled, "::") ? NULL : strstr(framed, ":0:");
    if (!zero) {
        wc_buf_puts(out, spelled);
        return true;
    }
    const char *after = spelled + (zero - framed) + 1;
    wc_buf_printf(out, "%.*s::%s", (int)WC_MAX(zero - framed - 1, 0), spelled,
                  after + (*after == ':'));
    return true;
}

bool
put_as_printed(const struct column_def *target, enum type_family to, struct wc_bytes text,
               struct wc_buf *out)
{
    if (family_is_number(to))
        return put_number(target, to, text, out);
    if (to == FAMILY_UUID)
        return put_uuid(text, out);
    if (!target->native_type)
        return false;
    if (to >= FAMILY_DATE && to <= FAMILY_INTERVAL)
        return put_mysql_moment(target, to, text, out);
    if (column_is_native(target, "inet4") || column_is_native(target, "inet6"))
        return put_address(column_is_native(target, "inet4") ? AF_INET : AF_INET6, text, out);
    return false;
}
