/* Values of MySQL that a type of PostgreSQL holds under another spelling. */
#include <stdlib.h>

#include "base/text.h"
#include "internal.h"
#include "storing.h"

enum {
    UUID_DIGITS = 32,
    SRID_DIGITS = 8,
    WKB_HEAD_DIGITS = 10, /* the byte order and the type */
    WGS_84 = 4326,
};

static bool
has_date(const struct column_def *column)
{
    return column->family == FAMILY_DATE || column->family == FAMILY_TIMESTAMP ||
           column->family == FAMILY_TIMESTAMPTZ;
}

/* The name of a type without its schema. */
static const char *
bare_type(const struct column_def *column)
{
    const char *dot = strrchr(column->base.name, '.');
    return dot ? dot + 1 : column->base.name;
}

bool
column_is_postgis(const struct column_def *column)
{
    return column->family == FAMILY_OTHER && column->base.name &&
           (has_prefix(bare_type(column), "geometry") ||
            has_prefix(bare_type(column), "geography"));
}

const char *
zero_date_of(const struct column_def *column)
{
    return column->family == FAMILY_DATE          ? ZERO_DATE
           : column->family == FAMILY_TIMESTAMP   ? ZERO_DATE " 00:00:00"
           : column->family == FAMILY_TIMESTAMPTZ ? ZERO_DATE " 00:00:00+00"
                                                  : NULL;
}

bool
is_impossible_date(const struct column_def *source, struct wc_bytes text)
{
    static const long lengths[] = {0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    char date[sizeof "2026-01-31"] = {0};
    if (!source->native_type || !has_date(source) || text.len < sizeof date - 1)
        return false;
    memcpy(date, text.ptr, sizeof date - 1);
    long year = strtol(date, NULL, 10), month = strtol(date + strlen("2026-"), NULL, 10),
         day = strtol(date + strlen("2026-01-"), NULL, 10);
    bool leaps = month == 2 && year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    return year == 0 || month < 1 || month > 12 || day < 1 || day > lengths[month] + leaps;
}

static void
put_uuid(const uint8_t *digits, struct wc_buf *out)
{
    static const size_t groups[] = {8, 4, 4, 4, 12};
    for (size_t i = 0; i < ARRAY_LEN(groups); digits += groups[i++]) {
        wc_buf_puts(out, i > 0 ? "-" : "");
        wc_buf_put(out, digits, groups[i]);
    }
}

/* As Django and others keep a UUID in a CHAR(32). */
static bool
is_bare_uuid(struct wc_bytes text)
{
    bool all = text.len == UUID_DIGITS;
    for (size_t i = 0; all && i < text.len; i++)
        all = (uint8_t)(text.ptr[i] - '0') < 10 || (uint8_t)(text.ptr[i] - 'a') < 6;
    return all;
}

/* What PostGIS gives a value that has none. */
static uint32_t
srid_of(const struct column_def *target)
{
    const char *comma = strrchr(target->type, ',');
    return comma                                        ? (uint32_t)strtoul(comma + 1, NULL, 10)
           : has_prefix(bare_type(target), "geography") ? WGS_84
                                                        : 0;
}

/* MySQL has the SRID before the WKB. PostGIS has it after the type, where a flag announces it. */
static bool
put_geometry(const struct column_def *target, struct wc_bytes hex, struct wc_buf *out)
{
    if (hex.len < SRID_DIGITS + WKB_HEAD_DIGITS || memcmp(hex.ptr + SRID_DIGITS, "01", 2) != 0)
        return false;
    bool has_srid = memcmp(hex.ptr, "00000000", SRID_DIGITS) != 0;
    uint32_t srid = srid_of(target);
    size_t start = out->len;
    wc_buf_put(out, hex.ptr + SRID_DIGITS, WKB_HEAD_DIGITS);
    if (has_srid || srid != 0)
        out->ptr[out->len - 2] = '2';
    if (has_srid)
        wc_buf_put(out, hex.ptr, SRID_DIGITS);
    else if (srid != 0)
        wc_buf_printf(out, "%08x", __builtin_bswap32(srid));
    hex = wc_bytes_after(hex, SRID_DIGITS + WKB_HEAD_DIGITS);
    wc_buf_put(out, hex.ptr, hex.len);
    for (size_t i = start; i < out->len; i++)
        out->ptr[i] -= out->ptr[i] >= 'a' ? 'a' - 'A' : 0;
    return true;
}

bool
put_converted(const struct column_def *source, const struct column_def *target,
              struct wc_bytes text, struct wc_buf *out)
{
    if (!source->native_type || target->native_type)
        return false;
    if (has_date(source) && has_date(target) && is(text, zero_date_of(source))) {
        wc_buf_puts(out, "-infinity");
        return true;
    }
    if (target->family == FAMILY_UUID && family_is_text(source->family) && is_bare_uuid(text)) {
        put_uuid(text.ptr, out);
        return true;
    }
    if (source->family != FAMILY_BYTEA || text.len < strlen("\\x"))
        return false;
    struct wc_bytes hex = wc_bytes_after(text, strlen("\\x"));
    if (target->family == FAMILY_UUID && hex.len == UUID_DIGITS) {
        put_uuid(hex.ptr, out);
        return true;
    }
    return column_is_postgis(target) && put_geometry(target, hex, out);
}
