#include "json.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "table_map.h"
#include "values.h"
#include "walfmt/floats.h"
#include "walfmt/json.h"

enum json_type {
    SMALL_OBJECT,
    LARGE_OBJECT,
    SMALL_ARRAY,
    LARGE_ARRAY,
    LITERAL,
    INT16,
    UINT16,
    INT32,
    UINT32,
    INT64,
    UINT64,
    DOUBLE,
    STRING,
    OPAQUE = 15,
};

/* The column types that an opaque value can name. */
enum { OPAQUE_TIMESTAMP = 7, OPAQUE_DATE = 10, OPAQUE_TIME = 11, OPAQUE_DATETIME = 12 };
enum { OPAQUE_DECIMAL = 246, OPAQUE_STRING = 253 };

struct json_value
binary_json_root(struct wc_bytes document)
{
    /* A column that was given no value in a lax SQL mode reads as null. */
    static const uint8_t null_literal = 0;
    if (document.len == 0)
        return (struct json_value){LITERAL, {&null_literal, 1}};
    return (struct json_value){document.ptr[0], wc_bytes_after(document, 1)};
}

bool
binary_json_open(struct json_value value, struct json_container *out)
{
    struct wire wire = {.rest = value.bytes};
    out->is_object = value.type <= LARGE_OBJECT;
    out->width = value.type == LARGE_OBJECT || value.type == LARGE_ARRAY ? 4 : 2;
    out->count = wire_uint(&wire, out->width);
    out->bytes = (struct wc_bytes){value.bytes.ptr, wire_uint(&wire, out->width)};
    return value.type <= LARGE_ARRAY && !wire.broken && out->bytes.len <= value.bytes.len &&
           out->count <= out->bytes.len;
}

static struct wire
wire_at(const struct json_container *container, uint64_t offset)
{
    struct wire wire = {.rest = container->bytes};
    wire_bytes(&wire, offset);
    return wire;
}

bool
binary_json_member(const struct json_container *container, size_t index, struct wc_bytes *key,
                   struct json_value *value)
{
    size_t width = container->width;
    size_t key_entry = container->is_object ? width + 2 : 0;
    *key = (struct wc_bytes){0};
    if (container->is_object) {
        struct wire entry = wire_at(container, 2 * width + index * key_entry);
        struct wire text = wire_at(container, wire_uint(&entry, width));
        *key = wire_bytes(&text, wire_uint(&entry, 2));
        if (entry.broken || text.broken)
            return false;
    }

    struct wire entry =
        wire_at(container, 2 * width + container->count * key_entry + index * (width + 1));
    value->type = (uint8_t)wire_uint(&entry, 1);
    if (value->type >= LITERAL && value->type <= (width == 2 ? UINT16 : UINT32))
        value->bytes = wire_bytes(&entry, width);
    else
        value->bytes = wire_at(container, wire_uint(&entry, width)).rest;
    return !entry.broken;
}

void
binary_json_put_member_start(bool is_object, size_t index, struct wc_bytes key, struct wc_buf *out)
{
    if (index > 0)
        wc_buf_puts(out, ", ");
    if (is_object) {
        wf_json_put_string(out, key);
        wc_buf_puts(out, ": ");
    }
}

/* Its length has seven bits a byte, the low ones first. */
static struct wc_bytes
take_string(struct wire *wire)
{
    uint64_t len = 0;
    for (unsigned shift = 0; shift < 35; shift += 7) {
        uint64_t byte = wire_uint(wire, 1);
        len |= (byte & 0x7F) << shift;
        if (byte < 0x80)
            break;
    }
    return wire_bytes(wire, len);
}

/* The fewest that read back as the value, without zeros at either end. */
struct digits {
    char text[32];
    int count;
    int point; /* the value is 0.text times ten to this */
};

static struct digits
digits_in(const char *number)
{
    struct digits digits = {0};
    bool in_fraction = false;
    for (; *number && *number != 'e'; number++) {
        if (*number == '.')
            in_fraction = true;
        else if (*number == '0' && digits.count == 0)
            digits.point -= in_fraction;
        else {
            digits.text[digits.count++] = *number;
            digits.point += !in_fraction;
        }
    }
    digits.point += *number ? (int)strtol(number + 1, NULL, 10) : 0;
    while (digits.count > 0 && digits.text[digits.count - 1] == '0')
        digits.count--;
    return digits;
}

static struct digits
shortest_digits(double value, struct wc_buf *scratch)
{
    size_t start = scratch->len;
    wf_put_float8(scratch, value);
    struct digits digits = digits_in(wc_buf_text(scratch) + start);
    scratch->len = start;

    /* MySQL also takes digits halfway between two doubles, as in 1e23. Only large ones have any. */
    while (value >= 0x1p53 && digits.count > 1) {
        char shorter[48];
        snprintf(shorter, sizeof shorter, "%.*e", WC_MIN(digits.count, 17) - 2, value);
        if (strtod(shorter, NULL) != value)
            break;
        digits = digits_in(shorter);
    }
    return digits;
}

static void
put_double(double value, struct wc_buf *out)
{
    enum { MOST_PLAIN = 15 };
    if (signbit(value))
        wc_buf_putc(out, '-');
    struct digits digits = shortest_digits(fabs(value), out);
    int point = digits.count > 0 ? digits.point : 1;
    bool plain = point > -MOST_PLAIN && (point <= MOST_PLAIN || digits.count > point);
    int whole = plain ? point : 1;
    int end = plain ? WC_MAX(digits.count, point + 1) : digits.count;
    for (int i = WC_MIN(whole - 1, 0); i < end; i++) {
        if (i == whole)
            wc_buf_putc(out, '.');
        wc_buf_putc(out, (char)(i >= 0 && i < digits.count ? digits.text[i] : '0'));
    }
    if (!plain) {
        wc_buf_putc(out, 'e');
        wc_buf_put_int(out, point - 1);
    }
}

static void
put_base64(struct wc_bytes bytes, struct wc_buf *out)
{
    static const char alphabet[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    enum { LINE_BYTES = 57 };
    for (size_t at = 0; at < bytes.len; at += 3) {
        size_t count = WC_MIN(bytes.len - at, 3);
        uint32_t bits = 0;
        for (size_t i = 0; i < count; i++)
            bits |= (uint32_t)bytes.ptr[at + i] << (16 - 8 * i);
        if (at > 0 && at % LINE_BYTES == 0)
            wc_buf_puts(out, "\\n");
        for (size_t i = 0; i < 4; i++)
            wc_buf_putc(out, (char)(i <= count ? alphabet[bits >> (18 - 6 * i) & 63] : '='));
    }
}

static bool
put_opaque(uint8_t type, struct wc_bytes bytes, struct wc_buf *out)
{
    struct wire wire = {.rest = bytes};
    if (type == OPAQUE_DECIMAL) {
        unsigned precision = (unsigned)wire_uint(&wire, 1);
        unsigned scale = (unsigned)wire_uint(&wire, 1);
        if (scale > precision || precision > MAX_DECIMAL_DIGITS)
            return false;
        binlog_put_decimal(&wire, precision, scale, out);
        return !wire.broken;
    }
    if (type == OPAQUE_STRING) {
        wf_json_put_string(out, bytes);
        return true;
    }

    wc_buf_putc(out, '"');
    if (type == OPAQUE_DATE) {
        binlog_put_packed_date((int64_t)wire_uint(&wire, 8), out);
    } else if (type == OPAQUE_TIME) {
        binlog_put_packed_time((int64_t)wire_uint(&wire, 8), out);
    } else if (type == OPAQUE_DATETIME || type == OPAQUE_TIMESTAMP) {
        binlog_put_packed_datetime((int64_t)wire_uint(&wire, 8), out);
    } else {
        wc_buf_puts(out, "base64:type");
        wc_buf_put_uint(out, type);
        wc_buf_putc(out, ':');
        put_base64(bytes, out);
    }
    wc_buf_putc(out, '"');
    return !wire.broken;
}

static bool
put_scalar(struct json_value value, struct wc_buf *out)
{
    static const char *const literals[] = {"null", "true", "false"};
    struct wire wire = {.rest = value.bytes};
    uint64_t bits;
    double real;
    switch (value.type) {
    case LITERAL:
        bits = wire_uint(&wire, 1);
        if (bits >= ARRAY_LEN(literals))
            return false;
        wc_buf_puts(out, literals[bits]);
        break;
    case INT16:
    case INT32:
    case INT64:
        wc_buf_put_int(out, wire_int(&wire, 2U << (value.type - INT16) / 2));
        break;
    case UINT16:
    case UINT32:
    case UINT64:
        wc_buf_put_uint(out, wire_uint(&wire, 2U << (value.type - UINT16) / 2));
        break;
    case DOUBLE:
        bits = wire_uint(&wire, 8);
        memcpy(&real, &bits, sizeof real);
        if (!isfinite(real))
            return false;
        put_double(real, out);
        break;
    case STRING:
        wf_json_put_string(out, take_string(&wire));
        break;
    case OPAQUE:
        bits = wire_uint(&wire, 1);
        if (!put_opaque((uint8_t)bits, take_string(&wire), out))
            return false;
        break;
    default:
        return false;
    }
    return !wire.broken;
}

bool
binary_json_print(struct json_printer *printer, struct json_value value)
{
    struct wc_buf *out = printer->out;
    struct json_container container;
    if (out->len > printer->limit || printer->depth > JSON_MAX_DEPTH)
        return false;
    if (!binary_json_open(value, &container))
        return put_scalar(value, out);

    wc_buf_putc(out, container.is_object ? '{' : '[');
    printer->depth++;
    for (size_t i = 0; i < container.count; i++) {
        struct wc_bytes key;
        struct json_value member;
        if (!binary_json_member(&container, i, &key, &member))
            return false;
        binary_json_put_member_start(container.is_object, i, key, out);
        if (!binary_json_print(printer, member))
            return false;
    }
    printer->depth--;
    wc_buf_putc(out, container.is_object ? '}' : ']');
    return true;
}
