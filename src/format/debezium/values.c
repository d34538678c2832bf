/* The kinds of values, and how bytes and containers go from PostgreSQL's text to Debezium's JSON.
 */
#include <stdlib.h>

#include "debezium.h"
#include "walfmt/type_oids.h"

bool
convert_boolean(const struct converting *converting, struct wc_bytes text)
{
    bool is_true = text.len > 0 && (text.ptr[0] == 't' || text.ptr[0] == '1');
    wc_buf_puts(converting->out, is_true ? "true" : "false");
    return true;
}

static struct wc_bytes
from_hex(struct wc_bytes text, struct wc_buf *room)
{
    room->len = 0;
    uint8_t *bytes = wc_buf_reserve(room, text.len / 2);
    for (size_t i = 0; i < text.len / 2; i++) {
        uint8_t high = text.ptr[2 * i];
        uint8_t low = text.ptr[2 * i + 1];
        /* Only a letter has bit 6, and its low bits are its value less 9. */
        bytes[i] = (uint8_t)((high + (high >> 6) * 9) << 4 | ((low + (low >> 6) * 9) & 0xF));
    }
    return (struct wc_bytes){bytes, text.len / 2};
}

bool
convert_bytea(const struct converting *converting, struct wc_bytes text)
{
    return take_word(&text, "\\x") &&
           convert_unknown(converting, from_hex(text, &converting->rooms[ROOM_WORK]));
}

/* The last bit is the lowest of the first byte, and high bytes of zero are left off. */
bool
convert_bits(const struct converting *converting, struct wc_bytes text)
{
    struct wc_buf *room = &converting->rooms[ROOM_WORK];
    while (take_char(&text, '0'))
        continue;
    size_t len = (text.len + 7) / 8;
    room->len = 0;
    uint8_t *bytes = memset(wc_buf_reserve(room, len), 0, len);
    for (size_t i = 0; i < text.len; i++)
        bytes[i / 8] |= (uint8_t)((text.ptr[text.len - 1 - i] == '1') << i % 8);
    return convert_unknown(converting, (struct wc_bytes){bytes, len});
}

/* Appends what lies between two double quotes, without the backslashes that quote in it. */
static bool
take_quoted(struct wc_bytes *text, struct wc_buf *out)
{
    if (!take_char(text, '"'))
        return false;
    wc_buf_reserve(out, 1); /* so that an empty text has an address too */
    while (!take_char(text, '"')) {
        take_char(text, '\\');
        if (text->len == 0)
            return false;
        wc_buf_putc(out, (char)text->ptr[0]);
        *text = wc_bytes_after(*text, 1);
    }
    return true;
}

struct pair {
    uint32_t rank;
    struct wc_bytes text; /* from its key on */
};

static int
compare_pairs(const void *left, const void *right)
{
    const struct pair *a = left;
    const struct pair *b = right;
    if (a->rank != b->rank)
        return a->rank < b->rank ? -1 : 1;
    return a->text.len > b->text.len ? -1 : 1;
}

/* The members come in the order of a Java HashMap, and they are compared as one string. */
static void
sort_as_java(struct pair *pairs, size_t count)
{
    size_t buckets = 16;
    while (count > buckets / 4 * 3)
        buckets *= 2;
    for (size_t i = 0; i < count; i++)
        pairs[i].rank = (pairs[i].rank ^ pairs[i].rank >> 16) & (uint32_t)(buckets - 1);
    if (count > 1)
        qsort(pairs, count, sizeof *pairs, compare_pairs);
}

static void
put_pair(struct wc_bytes text, struct wc_buf *room, struct wc_buf *out)
{
    for (const char *after = ":,"; *after; after++) {
        room->len = 0;
        if (take_quoted(&text, room))
            debezium_put_string(out, wc_buf_bytes(room), false);
        else
            PUT_LITERAL(out, "null");
        take_word(&text, "=>");
        wc_buf_putc(out, *after);
    }
}

bool
convert_hstore(const struct converting *converting, struct wc_bytes text)
{
    struct wc_buf *pairs = &converting->rooms[ROOM_PART];
    struct wc_buf *room = &converting->rooms[ROOM_WORK];
    struct wc_buf *out = converting->out;
    pairs->len = 0;
    while (text.len > 0) {
        struct pair pair = {.text = text};
        room->len = 0;
        if (!take_quoted(&text, room) || !take_word(&text, "=>"))
            return false;
        pair.rank = debezium_java_hash(wc_buf_bytes(room));
        if (!take_word(&text, "NULL") && !take_quoted(&text, room))
            return false;
        take_word(&text, ", ");
        wc_buf_put(pairs, &pair, sizeof pair);
    }
    struct pair *sorted = (void *)pairs->ptr;
    size_t count = pairs->len / sizeof *sorted;
    sort_as_java(sorted, count);

    size_t start = out->len;
    wc_buf_putc(out, '{');
    for (size_t i = 0; i < count; i++)
        put_pair(sorted[i].text, room, out);
    close_list(out, '}');
    as_c_string(wc_bytes_after(wc_buf_bytes(out), start), room);
    out->len = start;
    return convert_string(converting, wc_buf_bytes(room));
}

/* Takes all before the first of ends. */
static struct wc_bytes
take_until(struct wc_bytes *text, char end, char other_end)
{
    struct wc_bytes taken = {text->ptr, 0};
    while (taken.len < text->len && taken.ptr[taken.len] != (uint8_t)end &&
           taken.ptr[taken.len] != (uint8_t)other_end)
        taken.len++;
    *text = wc_bytes_after(*text, taken.len);
    return taken;
}

bool
convert_point(const struct converting *converting, struct wc_bytes text)
{
    enum { WKB_HEADER = 5 };
    uint8_t wkb[WKB_HEADER + 2 * sizeof(double)] = {1, 1}; /* little-endian, a point */
    for (size_t i = 0; i < 2; i++) {
        if (!take_char(&text, "(,"[i]))
            return false;
        struct wc_bytes digits = take_until(&text, ',', ')');
        double value = strtod(as_c_string(digits, &converting->rooms[ROOM_WORK]), NULL);
        memcpy(wkb + WKB_HEADER + i * sizeof value, &value, sizeof value);
        wc_buf_puts(converting->out, i == 0 ? "{\"x\":" : ",\"y\":");
        if (!convert_float(converting, digits))
            return false;
    }
    PUT_LITERAL(converting->out, ",\"wkb\":");
    debezium_put_bytes(converting->out, (struct wc_bytes){wkb, sizeof wkb});
    PUT_LITERAL(converting->out, ",\"srid\":null}");
    return true;
}

/* The text is EWKB in hexadecimal: the byte order, a kind with flags, and perhaps an SRID. */
bool
convert_geometry(const struct converting *converting, struct wc_bytes text)
{
    enum { SRID_AT = 5, HAS_SRID = 0x20 };
    struct wc_bytes wkb = from_hex(text, &converting->rooms[ROOM_WORK]);
    if (wkb.len < SRID_AT + sizeof(uint32_t) || wkb.ptr[0] != 1)
        return false;
    PUT_LITERAL(converting->out, "{\"wkb\":");
    debezium_put_bytes(converting->out, wkb);
    PUT_LITERAL(converting->out, ",\"srid\":");
    if (wkb.ptr[SRID_AT - 1] & HAS_SRID)
        wc_buf_put_int(converting->out, (int32_t)wc_load_u32(wkb.ptr + SRID_AT));
    else
        PUT_LITERAL(converting->out, "null");
    wc_buf_putc(converting->out, '}');
    return true;
}

bool
convert_vector(const struct converting *converting, struct wc_bytes text)
{
    wc_buf_putc(converting->out, '[');
    for (bool more = take_char(&text, '['); more && !is_text(text, "]");) {
        if (!convert_float(converting, take_until(&text, ',', ']')))
            return false;
        wc_buf_putc(converting->out, ',');
        more = take_char(&text, ',');
    }
    close_list(converting->out, ']');
    return is_text(text, "]");
}

/* The text is {INDEX:VALUE,...}/DIMENSIONS. */
bool
convert_sparse_vector(const struct converting *converting, struct wc_bytes text)
{
    struct wc_buf *out = converting->out;
    struct wc_bytes members = take_until(&text, '}', '}');
    PUT_LITERAL(out, "{\"dimensions\":");
    if (!take_char(&members, '{') || !take_word(&text, "}/") || !convert_integer(converting, text))
        return false;
    PUT_LITERAL(out, ",\"vector\":[");
    for (; members.len > 0; take_char(&members, ',')) {
        wc_buf_putc(out, '[');
        if (!convert_integer(converting, take_digits(&members)) || !take_char(&members, ':'))
            return false;
        wc_buf_putc(out, ',');
        if (!convert_float(converting, take_until(&members, ',', ',')))
            return false;
        PUT_LITERAL(out, "],");
    }
    close_list(out, ']');
    wc_buf_putc(out, '}');
    return true;
}

#define SPATIAL STRUCT(FIELD("bytes", false, "wkb") "," FIELD("int32", true, "srid"))
#define VECTOR(type) "\"array\",\"items\":{\"type\":\"" type "\",\"optional\":false}"
#define DATA "io.debezium.data."
#define TIME "io.debezium.time."
#define CONNECT "org.apache.kafka.connect.data."
#define EMPTY_COLLECTION "010700000000000000"

/* clang-format off */
const struct kind_definition debezium_kinds[KINDS] = {
    [AS_BOOLEAN] = {"\"boolean\"", convert_boolean, "f", NULL, NULL},
    [AS_INT16] = {"\"int16\"", convert_integer, "0", NULL, NULL},
    [AS_INT32] = {"\"int32\"", convert_integer, "0", NULL, NULL},
    [AS_INT64] = {"\"int64\"", convert_integer, "0", NULL, NULL},
    [AS_FLOAT] = {"\"float\"", convert_float, "0", NULL, NULL},
    [AS_DOUBLE] = {"\"double\"", convert_float, "0", NULL, NULL},
    [AS_STRING] = {"\"string\"", convert_string, "", NULL, NULL},
    [AS_JSON] = {"\"string\"", convert_string, "", DATA "Json", NULL},
    [AS_UUID] = {"\"string\"", convert_string, "", DATA "Uuid", NULL},
    [AS_XML] = {"\"string\"", convert_string, "", DATA "Xml", NULL},
    [AS_LTREE] = {"\"string\"", convert_string, "", DATA "Ltree", NULL},
    [AS_TSVECTOR] = {"\"string\"", convert_string, "", DATA "Tsvector", NULL},
    [AS_ENUM] = {"\"string\"", convert_string, "", DATA "Enum", NULL},
    [AS_HSTORE] = {"\"string\"", convert_hstore, "", DATA "Json", NULL},
    [AS_BYTEA] = {"\"bytes\"", convert_bytea, "\\x", NULL, NULL},
    [AS_UNKNOWN] = {"\"bytes\"", convert_unknown, "", NULL, NULL},
    [AS_BITS] = {"\"bytes\"", convert_bits, "", DATA "Bits", NULL},
    [AS_DECIMAL] = {"\"bytes\"", convert_decimal, "0", CONNECT "Decimal", NULL},
    [AS_VARIABLE_DECIMAL] = {
        STRUCT(FIELD("int32", false, "scale") "," FIELD("bytes", false, "value")),
        convert_variable_decimal, "0", DATA "VariableScaleDecimal", "Variable scaled decimal"},
    [AS_DECIMAL_DOUBLE] = {"\"double\"", convert_rounded_float, "0", NULL, NULL},
    [AS_DECIMAL_STRING] = {"\"string\"", convert_decimal_string, "0", NULL, NULL},
    [AS_DATE] = {"\"int32\"", convert_date, "1970-01-01", TIME "Date", NULL},
    [AS_MILLI_TIME] = {"\"int32\"", convert_time, "00:00", TIME "Time", NULL},
    [AS_MICRO_TIME] = {"\"int64\"", convert_time, "00:00", TIME "MicroTime", NULL},
    [AS_ZONED_TIME] = {"\"string\"", convert_zoned_time, "00:00", TIME "ZonedTime", NULL},
    [AS_MILLI_TIMESTAMP] = {"\"int64\"", convert_timestamp, "1970-01-01", TIME "Timestamp", NULL},
    [AS_MICRO_TIMESTAMP] = {
        "\"int64\"", convert_timestamp, "1970-01-01", TIME "MicroTimestamp", NULL},
    [AS_ZONED_TIMESTAMP] = {
        "\"string\"", convert_zoned_timestamp, "1970-01-01", TIME "ZonedTimestamp", NULL},
    [AS_CONNECT_DATE] = {"\"int32\"", convert_date, "1970-01-01", CONNECT "Date", NULL},
    [AS_CONNECT_TIME] = {"\"int32\"", convert_time, "00:00", CONNECT "Time", NULL},
    [AS_CONNECT_TIMESTAMP] = {
        "\"int64\"", convert_timestamp, "1970-01-01", CONNECT "Timestamp", NULL},
    [AS_DURATION] = {"\"int64\"", convert_duration, "00:00", TIME "MicroDuration", NULL},
    [AS_POINT] = {
        STRUCT(FIELD("double", false, "x") "," FIELD("double", false, "y") ","
               FIELD("bytes", true, "wkb") "," FIELD("int32", true, "srid")),
        convert_point, "(0,0)", DATA "geometry.Point", "Geometry (POINT)"},
    [AS_GEOMETRY] = {
        SPATIAL, convert_geometry, EMPTY_COLLECTION, DATA "geometry.Geometry", "Geometry"},
    [AS_GEOGRAPHY] = {
        SPATIAL, convert_geometry, EMPTY_COLLECTION, DATA "geometry.Geography", "Geography"},
    [AS_DOUBLE_VECTOR] = {VECTOR("double"), convert_vector, "[]", DATA "DoubleVector", NULL},
    [AS_FLOAT_VECTOR] = {VECTOR("float"), convert_vector, "[]", DATA "FloatVector", NULL},
    [AS_SPARSE_VECTOR] = {
        STRUCT(FIELD("int16", false, "dimensions") ",{\"type\":\"map\","
               "\"keys\":{\"type\":\"int16\",\"optional\":false},"
               "\"values\":{\"type\":\"double\",\"optional\":false},"
               "\"optional\":false,\"field\":\"vector\"}"),
        convert_sparse_vector, "{}/0", DATA "SparseDoubleVector", "Sparse double vector"},
};
/* clang-format on */

static bool
convert_element(const struct converting *converting, struct wc_bytes text)
{
    if (WC_UNLIKELY(converting->mapping->oid == MONEY_OID) &&
        converting->mapping->kind != AS_UNKNOWN) {
        struct wc_buf *room = &converting->rooms[ROOM_PART];
        room->len = 0;
        debezium_plain_money(text, converting->money_digits, room);
        text = wc_bytes_of(wc_buf_text(room));
    }
    return debezium_kinds[converting->mapping->kind].convert(converting, text);
}

/* A schema has room for neither bounds nor dimensions, so all the elements make one list. */
static bool
convert_array(const struct converting *converting, struct wc_bytes text)
{
    struct wc_buf *room = &converting->rooms[ROOM_ELEMENT];
    char delimiter = converting->mapping->delimiter;
    take_until(&text, '{', '{');
    if (text.len == 0 || text.ptr[text.len - 1] != '}')
        return false;
    wc_buf_putc(converting->out, '[');
    while (text.len > 0) {
        if (take_char(&text, '{') || take_char(&text, '}') || take_char(&text, delimiter))
            continue;
        room->len = 0;
        bool is_quoted = take_quoted(&text, room);
        struct wc_bytes element =
            is_quoted ? wc_buf_bytes(room) : take_until(&text, delimiter, '}');
        if (!is_quoted && is_text(element, "NULL"))
            PUT_LITERAL(converting->out, "null");
        else if (!convert_element(converting, element))
            return false;
        wc_buf_putc(converting->out, ',');
    }
    close_list(converting->out, ']');
    return true;
}

bool
debezium_convert(const struct converting *converting, struct wc_bytes text)
{
    return (converting->mapping->is_array ? convert_array : convert_element)(converting, text);
}
