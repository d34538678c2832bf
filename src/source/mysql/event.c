#include "event.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include "wire.h"

enum {
    TYPE_FORMAT = 15,
    TYPE_LOAD_QUERY = 18,
    TYPE_TAGGED_GTID = 42,
    TYPE_PARTIAL_UPDATE = 39,
    TYPE_MARIADB_GTID = 162,
    TYPE_COMPRESSED_QUERY = 165,
    END_AT = 13,
    FLAG_IGNORABLE = 0x80,
    CHECKSUM_SIZE = 4,
    PIECE = 128 << 10,
};

static const struct event_type {
    enum event_kind kind;
    enum change_op op;
    bool has_extra_data;
    bool compressed;
} event_types[256] = {
    [2] = {.kind = EVENT_QUERY},
    [3] = {.kind = EVENT_NOTE}, /* the server stopped */
    [4] = {.kind = EVENT_ROTATE},
    /* These serve a statement that follows: an id, a file, a seed or a variable. */
    [5] = {.kind = EVENT_NOTE},
    [9] = {.kind = EVENT_NOTE},
    [11] = {.kind = EVENT_NOTE},
    [13] = {.kind = EVENT_NOTE},
    [14] = {.kind = EVENT_NOTE},
    [17] = {.kind = EVENT_NOTE},
    [TYPE_FORMAT] = {.kind = EVENT_FORMAT},
    [16] = {.kind = EVENT_COMMIT},
    [TYPE_LOAD_QUERY] = {.kind = EVENT_QUERY},
    [19] = {.kind = EVENT_TABLE_MAP},
    [23] = {EVENT_ROWS, CHANGE_INSERT, false, false},
    [24] = {EVENT_ROWS, CHANGE_UPDATE, false, false},
    [25] = {EVENT_ROWS, CHANGE_DELETE, false, false},
    [26] = {.kind = EVENT_INCIDENT},
    [27] = {.kind = EVENT_HEARTBEAT},
    [29] = {.kind = EVENT_NOTE}, /* the statement behind some rows */
    [30] = {EVENT_ROWS, CHANGE_INSERT, true, false},
    [31] = {EVENT_ROWS, CHANGE_UPDATE, true, false},
    [32] = {EVENT_ROWS, CHANGE_DELETE, true, false},
    [33] = {.kind = EVENT_GTID},
    [34] = {.kind = EVENT_ANONYMOUS},
    [35] = {.kind = EVENT_NOTE}, /* earlier files' GTIDs */
    [36] = {.kind = EVENT_NOTE}, /* of group replication, as is the next */
    [37] = {.kind = EVENT_NOTE},
    [38] = {.kind = EVENT_PREPARE},
    [TYPE_PARTIAL_UPDATE] = {EVENT_ROWS, CHANGE_UPDATE, true, false},
    [40] = {.kind = EVENT_PAYLOAD},
    [41] = {.kind = EVENT_HEARTBEAT},
    [TYPE_TAGGED_GTID] = {.kind = EVENT_GTID},
    [160] = {.kind = EVENT_NOTE}, /* as 29 */
    [161] = {.kind = EVENT_NOTE}, /* a checkpoint */
    [TYPE_MARIADB_GTID] = {.kind = EVENT_GTID},
    [163] = {.kind = EVENT_NOTE}, /* as 35 */
    [164] = {.kind = EVENT_NOTE}, /* the file is encrypted, though what is sent is not */
    [TYPE_COMPRESSED_QUERY] = {.kind = EVENT_QUERY},
    [166] = {EVENT_ROWS, CHANGE_INSERT, false, true},
    [167] = {EVENT_ROWS, CHANGE_UPDATE, false, true},
    [168] = {EVENT_ROWS, CHANGE_DELETE, false, true},
    [169] = {EVENT_ROWS, CHANGE_INSERT, true, true},
    [170] = {EVENT_ROWS, CHANGE_UPDATE, true, true},
    [171] = {EVENT_ROWS, CHANGE_DELETE, true, true},
};

static enum wc_status
malformed(const char *what, struct wc_error *err)
{
    return wc_fail(err, WC_CORRUPT, "malformed %s", what);
}

uint32_t
binlog_start(struct wc_bytes bytes)
{
    uint32_t end = bytes.len >= EVENT_HEADER_SIZE ? wc_load_u32(bytes.ptr + END_AT) : 0;
    return end > bytes.len ? (uint32_t)(end - bytes.len) : 0;
}

static enum wc_status
check_sum(struct wc_bytes bytes, struct wc_error *err)
{
    size_t len = bytes.len - CHECKSUM_SIZE;
    uint32_t stored = wc_load_u32(bytes.ptr + len);
    uint32_t computed = (uint32_t)crc32_z(0, bytes.ptr, len);
    if (stored != computed)
        return wc_fail(err, WC_CORRUPT, "bad checksum: the event has %08X, and its bytes give %08X",
                       stored, computed);
    return WC_OK;
}

enum wc_status
binlog_parse(struct wc_bytes bytes, bool *checksummed, struct event *out, struct wc_error *err)
{
    struct wire wire = {.rest = bytes};
    struct event event = {.time = (uint32_t)wire_uint(&wire, 4)};
    event.type = (uint8_t)wire_uint(&wire, 1);
    event.server = (uint32_t)wire_uint(&wire, 4);
    uint64_t size = wire_uint(&wire, 4);
    wire_bytes(&wire, 4);
    uint64_t flags = wire_uint(&wire, 2);
    bool is_format = event.type == TYPE_FORMAT;
    size_t trailer = is_format ? 1 + CHECKSUM_SIZE : *checksummed ? CHECKSUM_SIZE : 0;
    if (wire.broken || size != bytes.len || wire.rest.len < trailer)
        return wc_fail(err, WC_CORRUPT, "malformed event of %zu bytes, whose header says %zu",
                       bytes.len, (size_t)size);

    uint8_t algorithm = is_format ? bytes.ptr[bytes.len - trailer] : *checksummed;
    if (algorithm > 1)
        return malformed("format description: its checksum is of no known kind", err);
    if (algorithm)
        WC_TRY(check_sum(bytes, err));
    *checksummed = algorithm;

    event.kind = event_types[event.type].kind;
    if (event.kind == EVENT_UNKNOWN && flags & FLAG_IGNORABLE)
        event.kind = EVENT_NOTE;
    event.body = wire_bytes(&wire, wire.rest.len - trailer);
    *out = event;
    return WC_OK;
}

/* u8 flags, UUID, u64 number, 17 bytes of logical clock, and from MySQL 8 the microseconds. */
static void
read_mysql_gtid(struct wire *wire, struct group_start *start)
{
    wire_bytes(wire, 1);
    for (size_t i = 0; i < UUID_SIZE; i++)
        start->gtid.origin.uuid[i] = (uint8_t)wire_uint(wire, 1);
    start->gtid.number = wire_uint(wire, 8);
    struct wire later = *wire;
    wire_bytes(&later, 17);
    uint64_t micros = wire_uint(&later, 7) & ~(UINT64_C(1) << 55);
    if (micros > 0)
        start->time = pg_micros_of_unix((int64_t)micros);
}

/* The number of trailing one bits in the first byte is the number of further bytes. */
static uint64_t
take_varlen(struct wire *wire)
{
    uint64_t first = wire_uint(wire, 1);
    size_t more = (size_t)__builtin_ctzll(~first);
    uint64_t rest = wire_uint(wire, more);
    return more == 8 ? rest : (rest << 8 | first) >> (more + 1);
}

static void
take_field_id(struct wire *wire, uint64_t id)
{
    bool found = take_varlen(wire) == id;
    wire->broken |= !found;
}

/* A version, a size and a last field's id; then flags, UUID, number and tag, each after its id. */
static void
read_tagged_gtid(struct wire *wire, struct gtid *gtid)
{
    for (int i = 0; i < 3; i++)
        take_varlen(wire);
    take_field_id(wire, 0);
    take_varlen(wire);
    take_field_id(wire, 1);
    for (size_t i = 0; i < UUID_SIZE; i++)
        gtid->origin.uuid[i] = (uint8_t)take_varlen(wire);
    take_field_id(wire, 2);
    gtid->number = take_varlen(wire) >> 1;
    take_field_id(wire, 3);
    struct wc_bytes tag = wire_bytes(wire, take_varlen(wire));
    wire->broken |= tag.len > GTID_TAG_MAX;
    if (!wire->broken && tag.len > 0)
        memcpy(gtid->origin.tag, tag.ptr, tag.len);
}

/* u64 number, u32 domain, u8 flags, what those call for, and perhaps a byte of further flags. */
static void
read_mariadb_gtid(struct wire *wire, struct group_start *start)
{
    enum { STANDALONE = 1, COMMIT_ID = 2, PREPARED_XA = 0x40, COMPLETED_XA = 0x80 };
    enum { START_ALTER = 2, ROLLBACK_ALTER = 8 };
    start->gtid.number = wire_uint(wire, 8);
    start->gtid.origin.domain = (uint32_t)wire_uint(wire, 4);
    uint64_t flags = wire_uint(wire, 1);
    start->is_transaction = !(flags & STANDALONE);
    start->is_xa = flags & PREPARED_XA;
    if (flags & COMMIT_ID)
        wire_bytes(wire, 8);
    if (!(flags & (PREPARED_XA | COMPLETED_XA)) && wire->rest.len > 0)
        start->is_void = wire_uint(wire, 1) & (START_ALTER | ROLLBACK_ALTER);
}

enum wc_status
binlog_read_gtid(const struct event *event, struct group_start *out, struct wc_error *err)
{
    struct wire wire = {.rest = event->body};
    struct group_start start = {.time = pg_micros_of_unix(event->time * INT64_C(1000000))};
    if (event->type == TYPE_MARIADB_GTID) {
        start.gtid.server = event->server;
        read_mariadb_gtid(&wire, &start);
    } else if (event->type == TYPE_TAGGED_GTID) {
        read_tagged_gtid(&wire, &start.gtid);
    } else {
        read_mysql_gtid(&wire, &start);
    }
    if (wire.broken || start.gtid.number == 0 || start.gtid.number == UINT64_MAX)
        return malformed("GTID event", err);
    *out = start;
    return WC_OK;
}

/* Each is a code and a value, whose size only its code tells. The wanted ones come early. */
static void
read_session(struct wc_bytes variables, struct query *query)
{
    enum { FLAGS = 0, SQL_MODE = 1, AUTO_INCREMENT = 3, CHARSET = 4, CATALOG = 6 };
    struct wire wire = {.rest = variables};
    while (wire.rest.len > 0) {
        uint64_t code = wire_uint(&wire, 1);
        if (code == FLAGS || code == AUTO_INCREMENT) {
            wire_bytes(&wire, 4);
        } else if (code == SQL_MODE) {
            query->sql_mode = wire_uint(&wire, 8);
        } else if (code == CATALOG) {
            wire_bytes(&wire, wire_uint(&wire, 1));
        } else {
            query->collation = code == CHARSET ? (uint16_t)wire_uint(&wire, 2) : 0;
            return;
        }
    }
}

/* u32 thread, u32 seconds, u8 database's length, u16 error, u16 variables' length, then those. */
enum wc_status
binlog_read_query(const struct event *event, struct wc_buf *scratch, struct query *out,
                  struct wc_error *err)
{
    enum { LOAD_FIELDS_SIZE = 13 };
    struct wire wire = {.rest = event->body};
    struct query query = {.time = event->time};
    wire_bytes(&wire, 8);
    uint64_t database_len = wire_uint(&wire, 1);
    wire_bytes(&wire, 2);
    uint64_t variables_len = wire_uint(&wire, 2);
    wire_bytes(&wire, event->type == TYPE_LOAD_QUERY ? LOAD_FIELDS_SIZE : 0);
    read_session(wire_bytes(&wire, variables_len), &query);
    query.database = wire_bytes(&wire, database_len);
    if (wire_uint(&wire, 1) != 0 || wire.broken)
        return malformed("query event", err);

    query.text = wire.rest;
    if (event->type == TYPE_COMPRESSED_QUERY) {
        scratch->len = 0;
        WC_TRY(binlog_inflate(wire.rest, scratch, err));
        query.text = wc_buf_bytes(scratch);
    }
    *out = query;
    return WC_OK;
}

static bool
take_full_bitmap(struct wire *wire, uint64_t bits)
{
    struct wc_bytes bitmap = wire_bytes(wire, (bits + 7) / 8);
    for (size_t bit = 0; bit < bits; bit++)
        if (!bitmap_has(bitmap, bit))
            return false;
    return true;
}

/* u48 table, u16 flags, any extra data, the count of columns, and a bitmap for each image. */
enum wc_status
binlog_read_rows(const struct event *event, struct rows *out, struct wc_error *err)
{
    const struct event_type *type = &event_types[event->type];
    struct wire wire = {.rest = event->body};
    struct rows rows = {
        .op = type->op,
        .table_id = wire_uint(&wire, 6),
        .partial_json = event->type == TYPE_PARTIAL_UPDATE,
        .compressed = type->compressed,
    };
    enum { NO_FOREIGN_KEY_CHECKS = 2 };
    rows.checks_foreign_keys = !(wire_uint(&wire, 2) & NO_FOREIGN_KEY_CHECKS);
    if (type->has_extra_data)
        wire_bytes(&wire, wire_uint(&wire, 2) - 2);
    rows.column_count = wire_packed(&wire);
    rows.whole = take_full_bitmap(&wire, rows.column_count);
    if (rows.op == CHANGE_UPDATE)
        rows.whole &= take_full_bitmap(&wire, rows.column_count);
    if (wire.broken)
        return malformed("rows event", err);
    rows.images = wire.rest;
    *out = rows;
    return WC_OK;
}

enum wc_status
binlog_inflate(struct wc_bytes packed, struct wc_buf *out, struct wc_error *err)
{
    enum { ZLIB = 8, UNWRAPPED = 8, WIDTH = 7, BEST_RATIO = 1032 };
    struct wire wire = {.rest = packed};
    uint64_t header = wire_uint(&wire, 1);
    uint64_t size = wire_big_endian(&wire, header & WIDTH);
    if (wire.broken || header >> 4 != ZLIB || size > EVENT_MAX_SIZE ||
        size > BEST_RATIO * wire.rest.len)
        return malformed("header of compressed data", err);

    z_stream stream = {
        .next_in = wire.rest.ptr,
        .avail_in = (uInt)wire.rest.len,
        .next_out = wc_buf_reserve(out, size),
        .avail_out = (uInt)size,
    };
    bool whole = inflateInit2(&stream, header & UNWRAPPED ? -MAX_WBITS : MAX_WBITS) == Z_OK &&
                 inflate(&stream, Z_FINISH) == Z_STREAM_END && stream.total_out == size;
    inflateEnd(&stream);
    if (!whole)
        return malformed("compressed data", err);
    out->len += size;
    return WC_OK;
}

struct payload {
    ZSTD_DCtx *zstd; /* NULL if it is stored as it is */
    ZSTD_inBuffer in;
    uint64_t size_left;
    struct wc_buf event;
};

/* Fills the event up to size, in pieces, so that a wrong size allocates nothing. */
static bool
payload_fill(struct payload *payload, size_t size)
{
    struct wc_buf *event = &payload->event;
    ZSTD_inBuffer *in = &payload->in;
    while (event->len < size) {
        size_t wanted = WC_MIN(size - event->len, (size_t)PIECE);
        size_t read_before = in->pos;
        ZSTD_outBuffer out = {wc_buf_reserve(event, wanted), wanted, 0};
        if (!payload->zstd) {
            out.pos = WC_MIN(wanted, in->size - in->pos);
            memcpy(out.dst, (const uint8_t *)in->src + in->pos, out.pos);
            in->pos += out.pos;
        } else if (ZSTD_isError(ZSTD_decompressStream(payload->zstd, &out, in))) {
            return false;
        }
        if (out.pos == 0 && in->pos == read_before)
            return false;
        event->len += out.pos;
    }
    return true;
}

static enum wc_status
payload_each(struct payload *payload, event_fn take, void *context, struct wc_error *err)
{
    for (; payload->size_left > 0; payload->size_left -= payload->event.len) {
        payload->event.len = 0;
        if (!payload_fill(payload, EVENT_HEADER_SIZE) ||
            !payload_fill(payload, WC_MIN(wc_load_u32(payload->event.ptr + EVENT_SIZE_AT),
                                          (uint32_t)EVENT_MAX_SIZE)) ||
            payload->event.len > payload->size_left)
            return malformed("compressed transaction", err);
        struct event event = {0};
        bool checksummed = false;
        WC_TRY(binlog_parse(wc_buf_bytes(&payload->event), &checksummed, &event, err));
        if (event.kind == EVENT_PAYLOAD)
            return malformed("compressed transaction: it holds another", err);
        WC_TRY(take(context, &event, err));
    }
    return WC_OK;
}

/* Fields of a type, a length and a number, until type 0; then the events, without checksums. */
enum wc_status
binlog_each_in_payload(const struct event *event, event_fn take, void *context,
                       struct wc_error *err)
{
    enum { FIELD_METHOD = 2, FIELD_PLAIN_SIZE = 3, METHOD_ZSTD = 0, METHOD_NONE = 255 };
    struct wire wire = {.rest = event->body};
    uint64_t fields[FIELD_PLAIN_SIZE + 1] = {0};
    for (uint64_t type; (type = wire_packed(&wire)) != 0;) {
        struct wire value = {.rest = wire_counted(&wire)};
        if (type < ARRAY_LEN(fields))
            fields[type] = wire_packed(&value);
    }
    bool compressed = fields[FIELD_METHOD] != METHOD_NONE;
    if (wire.broken || (compressed && fields[FIELD_PLAIN_SIZE] == 0))
        return malformed("compressed transaction", err);
    if (compressed && fields[FIELD_METHOD] != METHOD_ZSTD)
        return wc_fail(err, WC_UNSUPPORTED,
                       "a transaction is compressed by another method than zstd; set "
                       "binlog_transaction_compression=OFF");

    struct payload payload = {
        .zstd = compressed ? ZSTD_createDCtx() : NULL,
        .in = {wire.rest.ptr, wire.rest.len, 0},
        .size_left = compressed ? fields[FIELD_PLAIN_SIZE] : wire.rest.len,
    };
    enum wc_status status = payload_each(&payload, take, context, err);
    ZSTD_freeDCtx(payload.zstd);
    wc_buf_free(&payload.event);
    return status;
}
