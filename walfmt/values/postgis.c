/*
 * PostGIS's geometry and geography, which print as extended WKB in hex.
 *
 * Stored: 3 bytes of SRID (high first), a byte of flags, optionally 8 more bytes of flags and a
 * bounding box, then a shape. A shape is u32 kind, u32 count, and that many points, rings or
 * shapes.
 */
#include "decoder.h"

enum {
    HAS_Z = 0x01,
    HAS_M = 0x02,
    HAS_BOX = 0x04,
    GEODETIC = 0x08,
    HAS_MORE_FLAGS = 0x10, /* in the second version; the first had another use for the bit */
    SECOND_VERSION = 0x40,
};

enum { POINT = 1, LINE = 2, POLYGON = 3, ARC_STRING = 8, TRIANGLE = 14 };

/* WKB's code for each stored kind. Those not named above are collections. */
static const uint8_t wkb_kinds[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 15, 17, 16};

#define WKB_Z UINT32_C(0x80000000)
#define WKB_M UINT32_C(0x40000000)
#define WKB_SRID UINT32_C(0x20000000)

struct geometry {
    struct wf_printer *printer;
    const struct wf_type *type;
    struct wc_bytes rest;
    size_t dimensions;
    uint32_t wkb_flags;
    struct wc_buf *out;
};

static void
put_hex(struct wc_buf *out, const uint8_t *bytes, size_t len)
{
    wc_buf_end_at(out, wf_write_hex(wc_buf_reserve(out, len * 2), bytes, len, 'A'));
}

static void
put_u32(struct wc_buf *out, uint32_t value)
{
    put_hex(out, (const uint8_t *)&value, sizeof value);
}

static enum wc_status
print_points(struct geometry *geometry, uint32_t count)
{
    size_t size = count * geometry->dimensions * sizeof(double);
    const uint8_t *points = wf_take(&geometry->rest, size);
    if (!points)
        return wf_truncated(geometry->printer, geometry->type);
    put_hex(geometry->out, points, size);
    return WC_OK;
}

/* WKB has no empty point, so that is one of NaNs. */
static enum wc_status
print_point(struct geometry *geometry, uint32_t count)
{
    if (count > 0)
        return print_points(geometry, 1);
    for (size_t i = 0; i < geometry->dimensions; i++)
        wc_buf_puts(geometry->out, "000000000000F87F");
    return WC_OK;
}

/* Each ring's u32 count of points, padding to a multiple of 8, then all the points. */
static enum wc_status
print_rings(struct geometry *geometry, uint32_t count)
{
    const uint8_t *sizes = wf_take(&geometry->rest, wc_align(count, 2) * 4);
    if (!sizes)
        return wf_truncated(geometry->printer, geometry->type);

    size_t start = geometry->out->len;
    put_u32(geometry->out, count);
    for (size_t i = 0; i < count; i++) {
        put_u32(geometry->out, wc_load_u32(sizes + i * 4));
        WC_TRY(print_points(geometry, wc_load_u32(sizes + i * 4)));
    }
    /* Without an outer ring it is empty, whatever its holes. */
    if (count > 0 && wc_load_u32(sizes) == 0) {
        geometry->out->len = start;
        put_u32(geometry->out, 0);
    }
    return WC_OK;
}

static enum wc_status
print_shape(struct geometry *geometry, uint32_t srid, unsigned depth)
{
    struct wc_buf *out = geometry->out;
    uint32_t kind;
    uint32_t count;
    if (depth >= WF_MAX_NESTING)
        return wf_too_deep(geometry->printer, geometry->type);
    if (!wf_take_u32(&geometry->rest, &kind) || !wf_take_u32(&geometry->rest, &count))
        return wf_truncated(geometry->printer, geometry->type);
    if (kind == 0 || kind >= ARRAY_LEN(wkb_kinds))
        return wf_malformed(geometry->printer, geometry->type, "unknown kind of shape");

    wc_buf_puts(out, "01"); /* little-endian */
    put_u32(out, wkb_kinds[kind] | geometry->wkb_flags | (srid ? WKB_SRID : 0));
    if (srid)
        put_u32(out, srid);
    if (kind == POINT)
        return print_point(geometry, count);
    if (kind == POLYGON)
        return print_rings(geometry, count);

    if (kind == TRIANGLE && count > 0)
        put_u32(out, 1); /* rings */
    put_u32(out, count);
    if (kind == LINE || kind == ARC_STRING || kind == TRIANGLE)
        return print_points(geometry, count);
    for (size_t i = 0; i < count; i++)
        WC_TRY(print_shape(geometry, 0, depth + 1));
    return WC_OK;
}

WF_PRINT_FN(print_geometry)
{
    const uint8_t *header = wf_take(&value, 4);
    if (!header)
        return wf_truncated(printer, type);

    uint8_t flags = header[3];
    size_t dimensions = 2 + (flags & HAS_Z ? 1U : 0) + (flags & HAS_M ? 1U : 0);
    size_t skipped = flags & SECOND_VERSION && flags & HAS_MORE_FLAGS ? 8 : 0;
    if (flags & HAS_BOX)
        skipped += (flags & GEODETIC ? 3 : dimensions) * 2 * sizeof(float);
    if (!wf_take(&value, skipped))
        return wf_truncated(printer, type);

    /* 21 bits with a sign. Negative ones meant none in old releases. */
    uint32_t srid = (uint32_t)(header[0] & 0x1F) << 16 | (uint32_t)header[1] << 8 | header[2];
    uint32_t wkb_flags = (flags & HAS_Z ? WKB_Z : 0) | (flags & HAS_M ? WKB_M : 0);
    struct geometry geometry = {printer, type, value, dimensions, wkb_flags, out};
    return print_shape(&geometry, srid >> 20 ? 0 : srid, printer->depth);
}

const struct wf_decoder wf_postgis_decoders[] = {
    {"LWGEOM_out", print_geometry, -1, WF_TEXT_SIMPLE, false},
    {"geography_out", print_geometry, -1, WF_TEXT_SIMPLE, false},
    {0},
};
