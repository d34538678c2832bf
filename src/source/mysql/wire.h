/* Reads the binlog's fields. Once anything was cut short, broken stays set and reads give zeros. */
#ifndef WALCAP_SOURCE_MYSQL_WIRE_H
#define WALCAP_SOURCE_MYSQL_WIRE_H

#include "walfmt/buf.h"

struct wire {
    struct wc_bytes rest;
    bool broken;
};

static inline struct wc_bytes
wire_bytes(struct wire *wire, uint64_t len)
{
    if (WC_UNLIKELY(len > wire->rest.len)) {
        wire->broken = true;
        wire->rest.len = len = 0;
    }
    struct wc_bytes taken = {wire->rest.ptr, len};
    if (len > 0)
        wire->rest = wc_bytes_after(wire->rest, len);
    return taken;
}

/* A little-endian number of up to eight bytes. */
static inline uint64_t
wire_uint(struct wire *wire, size_t width)
{
    bool has_word = wire->rest.len >= sizeof(uint64_t) && width > 0;
    struct wc_bytes bytes = wire_bytes(wire, width);
    if (has_word)
        return wc_load_u64(bytes.ptr) & UINT64_MAX >> (64 - 8 * width);
    uint64_t value = 0;
    for (size_t i = bytes.len; i-- > 0;)
        value = value << 8 | bytes.ptr[i];
    return value;
}

/* width is at least 1. */
static inline int64_t
wire_int(struct wire *wire, size_t width)
{
    uint64_t sign = UINT64_C(1) << (8 * width - 1);
    return (int64_t)((wire_uint(wire, width) ^ sign) - sign);
}

static inline uint64_t
wire_big_endian(struct wire *wire, size_t width)
{
    return width > 0 ? __builtin_bswap64(wire_uint(wire, width)) >> (64 - 8 * width) : 0;
}

/* A byte below 251, or 252, 253 or 254 and then two, three or eight bytes. */
static inline uint64_t
wire_packed(struct wire *wire)
{
    uint64_t first = wire_uint(wire, 1);
    if (first < 251)
        return first;
    if (first == 251 || first == 255)
        return wire_bytes(wire, UINT64_MAX).len;
    return wire_uint(wire, first == 252 ? 2 : first == 253 ? 3 : 8);
}

/* Bytes after their packed length. */
static inline struct wc_bytes
wire_counted(struct wire *wire)
{
    return wire_bytes(wire, wire_packed(wire));
}

static inline bool
bitmap_has(struct wc_bytes bitmap, size_t bit)
{
    return bit / 8 < bitmap.len && bitmap.ptr[bit / 8] >> bit % 8 & 1;
}

static inline void
wire_put_uint(struct wc_buf *out, uint64_t value, size_t width)
{
    wc_buf_put(out, &value, width);
}

/* The binlog counts from 1970, and PostgreSQL from 2000. */
static inline int64_t
pg_micros_of_unix(int64_t micros)
{
    return micros - INT64_C(946684800000000);
}

#endif
