#include "table_map.h"

#include <stdlib.h>

#include "base/printable.h"
#include "base/text.h"
#include "lexer.h"
#include "remedies.h"
#include "sql/mysql/types.h"
#include "wire.h"

enum column_type {
    COLUMN_TINY = 1,
    COLUMN_SHORT = 2,
    COLUMN_LONG = 3,
    COLUMN_FLOAT = 4,
    COLUMN_DOUBLE = 5,
    COLUMN_LONGLONG = 8,
    COLUMN_INT24 = 9,
    COLUMN_DATE = 10,
    COLUMN_YEAR = 13,
    COLUMN_VARCHAR = 15,
    COLUMN_BIT = 16,
    COLUMN_TIMESTAMP2 = 17,
    COLUMN_DATETIME2 = 18,
    COLUMN_TIME2 = 19,
    COLUMN_BLOB_COMPRESSED = 140,
    COLUMN_VARCHAR_COMPRESSED = 141,
    COLUMN_VECTOR = 242,
    COLUMN_JSON = 245,
    COLUMN_DECIMAL = 246,
    COLUMN_ENUM = 247,
    COLUMN_SET = 248,
    COLUMN_BLOB = 252,
    COLUMN_STRING = 254,
    COLUMN_GEOMETRY = 255,
};

enum metadata_type {
    METADATA_SIGNS = 1,
    METADATA_USUAL_COLLATION = 2,
    METADATA_COLLATIONS = 3,
    METADATA_NAMES = 4,
    METADATA_SET_LABELS = 5,
    METADATA_ENUM_LABELS = 6,
    METADATA_PRIMARY_KEY = 8,
    METADATA_PREFIXED_PRIMARY_KEY = 9,
    METADATA_USUAL_LABEL_COLLATION = 10,
    METADATA_LABEL_COLLATIONS = 11,
    METADATA_TYPES,
};

static enum wc_status
malformed(const char *part, struct wc_error *err)
{
    return wc_fail(err, WC_CORRUPT, "malformed table map: its %s cannot be right", part);
}

static const char *
take_name(struct wire *wire)
{
    struct wc_bytes name = wire_bytes(wire, wire_uint(wire, 1) + 1);
    wire->broken |= name.len == 0 || memchr(name.ptr, 0, name.len) != name.ptr + name.len - 1 ||
                    !printable_is_utf8(name);
    return (const char *)name.ptr;
}

/* u48 id, u16 flags, and the two names, each with a length before it and a NUL after. */
enum wc_status
table_map_parse(struct wc_bytes body, struct table_map *out, struct wc_error *err)
{
    struct wire wire = {.rest = body};
    struct table_map map = {.id = wire_uint(&wire, 6)};
    wire_bytes(&wire, 2);
    map.database = take_name(&wire);
    map.name = take_name(&wire);
    if (wire.broken)
        return malformed("names", err);
    map.columns = wire.rest;
    *out = map;
    return WC_OK;
}

static uint8_t
take_within(struct wire *wire, uint64_t least, uint64_t most)
{
    uint64_t value = wire_uint(wire, 1);
    wire->broken |= value < least || value > most;
    return (uint8_t)value;
}

/* Its real type, in which two bits of a long char's length hide, and the rest of the length. */
static struct field
take_string_field(struct wire *wire)
{
    uint32_t type = (uint32_t)wire_uint(wire, 1);
    if (type == COLUMN_ENUM)
        return (struct field){.kind = FIELD_ENUM, .width = take_within(wire, 1, 2)};
    if (type == COLUMN_SET)
        return (struct field){.kind = FIELD_SET, .width = take_within(wire, 1, 8)};
    uint32_t length = (uint32_t)wire_uint(wire, 1) | (~type & 0x30) << 4;
    wire->broken |= (type | 0x30) != COLUMN_STRING;
    return (struct field){.kind = FIELD_CHAR, .length = length, .width = length > 255 ? 2 : 1};
}

/* False for a type that is not known. */
static bool
take_field(uint8_t type, struct wire *wire, struct field *out)
{
    static const struct field plain[256] = {
        [COLUMN_TINY] = {.kind = FIELD_INTEGER, .width = 1},
        [COLUMN_SHORT] = {.kind = FIELD_INTEGER, .width = 2},
        [COLUMN_INT24] = {.kind = FIELD_INTEGER, .width = 3},
        [COLUMN_LONG] = {.kind = FIELD_INTEGER, .width = 4},
        [COLUMN_LONGLONG] = {.kind = FIELD_INTEGER, .width = 8},
        [COLUMN_YEAR] = {.kind = FIELD_YEAR, .width = 1},
        [COLUMN_DATE] = {.kind = FIELD_DATE, .width = 3},
        [COLUMN_FLOAT] = {.kind = FIELD_FLOAT},
        [COLUMN_DOUBLE] = {.kind = FIELD_DOUBLE},
        [COLUMN_DECIMAL] = {.kind = FIELD_DECIMAL},
        [COLUMN_BIT] = {.kind = FIELD_BIT},
        [COLUMN_TIME2] = {.kind = FIELD_TIME},
        [COLUMN_DATETIME2] = {.kind = FIELD_DATETIME},
        [COLUMN_TIMESTAMP2] = {.kind = FIELD_TIMESTAMP},
        [COLUMN_STRING] = {.kind = FIELD_CHAR},
        [COLUMN_VARCHAR] = {.kind = FIELD_VARCHAR},
        [COLUMN_VARCHAR_COMPRESSED] = {.kind = FIELD_VARCHAR, .compressed = true},
        [COLUMN_BLOB] = {.kind = FIELD_BLOB},
        [COLUMN_BLOB_COMPRESSED] = {.kind = FIELD_BLOB, .compressed = true},
        [COLUMN_GEOMETRY] = {.kind = FIELD_GEOMETRY},
        [COLUMN_VECTOR] = {.kind = FIELD_VECTOR},
        [COLUMN_JSON] = {.kind = FIELD_JSON},
    };
    *out = plain[type];
    switch (out->kind) {
    case FIELD_FLOAT:
    case FIELD_DOUBLE:
        wire_bytes(wire, 1);
        return true;
    case FIELD_DECIMAL:
        out->length = take_within(wire, 1, MAX_DECIMAL_DIGITS);
        out->scale = take_within(wire, 0, out->length);
        return true;
    case FIELD_BIT:
        out->length = take_within(wire, 0, 7);
        out->length += 8U * take_within(wire, out->length == 0, 8);
        return true;
    case FIELD_TIME:
    case FIELD_DATETIME:
    case FIELD_TIMESTAMP:
        out->scale = take_within(wire, 0, 6);
        return true;
    case FIELD_CHAR:
        *out = take_string_field(wire);
        return true;
    case FIELD_VARCHAR:
        out->length = (uint32_t)wire_uint(wire, 2);
        out->width = out->length > 255 ? 2 : 1;
        out->length -= out->compressed && out->length > 0;
        return true;
    case FIELD_BLOB:
    case FIELD_GEOMETRY:
    case FIELD_VECTOR:
    case FIELD_JSON:
        out->width = take_within(wire, 1, 4);
        return true;
    default:
        return out->width > 0;
    }
}

/* The optional metadata has lists with an entry for each field of some kinds. */
struct describer {
    struct row_metadata *metadata;
    struct charsets *charsets;
    struct wc_bytes lists[METADATA_TYPES];
};

static bool
is_among(const struct field *field, unsigned kinds)
{
    return kinds >> field->kind & 1;
}

static bool
read_signs(const struct describer *describer)
{
    unsigned numbers = 1U << FIELD_INTEGER | 1U << FIELD_YEAR | 1U << FIELD_FLOAT |
                       1U << FIELD_DOUBLE | 1U << FIELD_DECIMAL;
    struct wc_bytes signs = describer->lists[METADATA_SIGNS];
    size_t count = 0;
    for (size_t i = 0; i < describer->metadata->field_count; i++) {
        struct field *field = &describer->metadata->fields[i];
        if (is_among(field, numbers))
            field->is_unsigned = bitmap_has(signs, count++ ^ 7); /* from each byte's top */
    }
    return signs.len == (count + 7) / 8;
}

/* Either one for each field, or the usual one and then pairs of an index and another. */
static bool
read_collations(const struct describer *describer, unsigned kinds, struct wc_bytes usual_list,
                struct wc_bytes full_list)
{
    bool has_usual = usual_list.len > 0;
    struct wire wire = {.rest = has_usual ? usual_list : full_list};
    uint64_t usual = has_usual ? wire_packed(&wire) : 0;
    uint64_t index = 0;
    for (size_t i = 0; i < describer->metadata->field_count; i++) {
        struct field *field = &describer->metadata->fields[i];
        if (!is_among(field, kinds))
            continue;
        struct wire ahead = wire;
        bool is_named = has_usual && wire.rest.len > 0 && wire_packed(&ahead) == index;
        if (is_named)
            wire = ahead;
        field->charset =
            charsets_find(describer->charsets, is_named || !has_usual ? wire_packed(&wire) : usual);
        if (!field->charset)
            return false;
        index++;
    }
    return !wire.broken && wire.rest.len == 0;
}

static enum wc_status
read_labels_of(struct field *field, struct wire *wire, struct wc_buf *text, struct wc_error *err)
{
    for (uint64_t left = wire_packed(wire); left > 0 && !wire->broken; left--) {
        text->len = 0;
        WC_TRY(charset_convert(field->charset, wire_counted(wire), text, err));
        if (strlen(wc_buf_text(text)) != text->len)
            return wc_fail(err, WC_UNSUPPORTED,
                           "one of its labels holds a NUL; rename that, and " COPY_REMEDY);
        string_list_add(&field->labels, wc_buf_text(text));
    }
    return wire->broken ? malformed("labels", err) : WC_OK;
}

static enum wc_status
read_labels(const struct describer *describer, struct wc_error *err)
{
    struct wire enums = {.rest = describer->lists[METADATA_ENUM_LABELS]};
    struct wire sets = {.rest = describer->lists[METADATA_SET_LABELS]};
    struct wc_buf text = {0};
    enum wc_status status = WC_OK;
    for (size_t i = 0; i < describer->metadata->field_count && status == WC_OK; i++) {
        struct field *field = &describer->metadata->fields[i];
        if (field->kind == FIELD_ENUM || field->kind == FIELD_SET)
            status = read_labels_of(field, field->kind == FIELD_ENUM ? &enums : &sets, &text, err);
        if (status != WC_OK)
            wc_context(err, "column %s", field->name);
    }
    wc_buf_free(&text);
    return status;
}

static bool
read_names(const struct describer *describer)
{
    struct wire wire = {.rest = describer->lists[METADATA_NAMES]};
    for (size_t i = 0; i < describer->metadata->field_count; i++) {
        struct wc_bytes name = wire_counted(&wire);
        if (name.len == 0 || memchr(name.ptr, 0, name.len) || !printable_is_utf8(name))
            return false;
        describer->metadata->fields[i].name = wc_format("%.*s", (int)name.len, name.ptr);
    }
    return true;
}

static bool
read_primary_key(const struct describer *describer)
{
    struct row_metadata *metadata = describer->metadata;
    bool prefixed = describer->lists[METADATA_PREFIXED_PRIMARY_KEY].len > 0;
    struct wire wire = {
        .rest = describer->lists[prefixed ? METADATA_PREFIXED_PRIMARY_KEY : METADATA_PRIMARY_KEY]};
    while (wire.rest.len > 0) {
        uint64_t index = wire_packed(&wire);
        if (index >= metadata->shown_count || metadata->primary_count == metadata->field_count)
            return false;
        metadata->primary[metadata->primary_count++] = (uint16_t)index;
        if (prefixed)
            wire_packed(&wire);
    }
    return !wire.broken;
}

/* MariaDB adds one for each unique key that is too long for an index. */
static bool
is_hidden_hash(const struct field *field)
{
    static const char prefix[] = "DB_ROW_HASH_";
    return field->kind == FIELD_INTEGER && has_prefix(field->name, prefix);
}

static enum wc_status
describe(const struct describer *describer, enum vendor vendor, struct wc_error *err)
{
    struct row_metadata *metadata = describer->metadata;
    const struct wc_bytes *lists = describer->lists;
    unsigned strings = 1U << FIELD_CHAR | 1U << FIELD_VARCHAR | 1U << FIELD_BLOB |
                       1U << (vendor == VENDOR_MARIADB ? FIELD_GEOMETRY : FIELD_VECTOR);
    if (!read_names(describer))
        return malformed("names of columns", err);
    while (vendor == VENDOR_MARIADB && metadata->shown_count > 1 &&
           is_hidden_hash(&metadata->fields[metadata->shown_count - 1]))
        metadata->shown_count--;
    if (!read_signs(describer))
        return malformed("signs", err);
    if (!read_collations(describer, strings, lists[METADATA_USUAL_COLLATION],
                         lists[METADATA_COLLATIONS]) ||
        !read_collations(describer, 1U << FIELD_ENUM | 1U << FIELD_SET,
                         lists[METADATA_USUAL_LABEL_COLLATION], lists[METADATA_LABEL_COLLATIONS]))
        return malformed("collations", err);
    if (!read_primary_key(describer))
        return malformed("primary key", err);
    metadata->described = true;
    return read_labels(describer, err);
}

/* A type for each column, the metadata that those have, a bitmap of nullability, and lists. */
enum wc_status
row_metadata_parse(struct wc_bytes columns, enum vendor vendor, struct charsets *charsets,
                   struct row_metadata *out, struct wc_error *err)
{
    struct wire wire = {.rest = columns};
    struct wc_bytes types = wire_counted(&wire);
    struct wire of_types = {.rest = wire_counted(&wire)};
    struct wc_bytes nullable = wire_bytes(&wire, (types.len + 7) / 8);
    struct describer describer = {.metadata = out, .charsets = charsets};
    while (wire.rest.len > 0) {
        uint64_t type = wire_uint(&wire, 1);
        struct wc_bytes list = wire_counted(&wire);
        if (type < METADATA_TYPES)
            describer.lists[type] = list;
    }
    *out = (struct row_metadata){0};
    if (wire.broken || types.len == 0 || types.len > MAX_FIELDS)
        return malformed("length", err);

    out->field_count = out->shown_count = types.len;
    out->fields = wc_alloc(types.len * sizeof *out->fields);
    out->primary = wc_alloc(types.len * sizeof *out->primary);
    for (size_t i = 0; i < types.len; i++) {
        if (!take_field(types.ptr[i], &of_types, &out->fields[i]))
            return wc_fail(err, WC_UNSUPPORTED,
                           "column %zu has type %u, which is unknown or a format from before MySQL "
                           "5.6 and MariaDB 10.1; give it the present one by ALTER TABLE ... "
                           "FORCE, and " COPY_REMEDY,
                           i + 1, types.ptr[i]);
        out->fields[i].nullable = bitmap_has(nullable, i);
    }
    if (of_types.broken || of_types.rest.len > 0)
        return malformed("types", err);
    return describer.lists[METADATA_NAMES].len > 0 ? describe(&describer, vendor, err) : WC_OK;
}

void
row_metadata_free(struct row_metadata *metadata)
{
    for (size_t i = 0; i < metadata->field_count; i++) {
        string_list_free(&metadata->fields[i].labels);
        free(metadata->fields[i].name);
    }
    free(metadata->fields);
    free(metadata->primary);
}

/* As information_schema spells it, without display widths. */
static void
put_type(const struct field *field, struct wc_buf *out)
{
    static const char *const names[] = {
        [FIELD_YEAR] = "year",         [FIELD_FLOAT] = "float",
        [FIELD_DOUBLE] = "double",     [FIELD_DATE] = "date",
        [FIELD_TIME] = "time",         [FIELD_TIMESTAMP] = "timestamp",
        [FIELD_DATETIME] = "datetime", [FIELD_GEOMETRY] = "geometry",
        [FIELD_VECTOR] = "vector",     [FIELD_JSON] = "json",
        [FIELD_UUID] = "uuid",         [FIELD_INET4] = "inet4",
        [FIELD_INET6] = "inet6",
    };
    static const char *const integer_sizes[] = {"", "tiny", "small", "medium", "", [8] = "big"};
    static const char *const blob_sizes[] = {"", "tiny", "", "medium", "long"};
    bool binary = field->charset && field->charset->kind == CHARSET_BINARY;
    switch (field->kind) {
    case FIELD_INTEGER:
        wc_buf_printf(out, "%sint%s", integer_sizes[field->width],
                      field->is_unsigned ? " unsigned" : "");
        return;
    case FIELD_DECIMAL:
        wc_buf_printf(out, "decimal(%u,%u)", field->length, field->scale);
        return;
    case FIELD_BIT:
        wc_buf_printf(out, "bit(%u)", field->length);
        return;
    case FIELD_ENUM:
    case FIELD_SET:
        wc_buf_puts(out, field->kind == FIELD_ENUM ? "enum" : "set");
        shape_put_labels(&field->labels, out);
        return;
    case FIELD_CHAR:
    case FIELD_VARCHAR:
        wc_buf_printf(out, "%s%s(%u)", field->kind == FIELD_VARCHAR ? "var" : "",
                      binary ? "binary" : "char",
                      field->length / (field->charset ? field->charset->max_len : 1));
        return;
    case FIELD_BLOB:
        wc_buf_printf(out, "%s%s", blob_sizes[field->width], binary ? "blob" : "text");
        return;
    default:
        wc_buf_puts(out, names[field->kind]);
        if (field->scale > 0)
            wc_buf_printf(out, "(%u)", field->scale);
    }
}

static void
take_labels(const char *type, struct string_list *out)
{
    struct lexer lexer = lexer_start(wc_bytes_of(type), 0);
    for (lexer_next(&lexer); lexer_takes(&lexer, "(|,");) {
        char *label = lexer_take_text(&lexer);
        string_list_add(out, label);
        free(label);
    }
}

void
field_adopt_plugin_type(struct field *field, const char *type)
{
    if (field->kind != FIELD_CHAR || !field->charset || field->charset->kind != CHARSET_BINARY)
        return;
    if (field->length == UUID_SIZE && strcmp(type, "uuid") == 0)
        field->kind = FIELD_UUID;
    else if (field->length == 16 && strcmp(type, "inet6") == 0)
        field->kind = FIELD_INET6;
    else if (field->length == 4 && strcmp(type, "inet4") == 0)
        field->kind = FIELD_INET4;
}

static bool
adopt_column(struct field *field, const struct column_shape *column, struct charsets *charsets)
{
    bool is_text = column_shape_is_text(column);
    if (!column->type || column->doubtful || (is_text && !column->charset))
        return false;
    field->name = wc_strdup(column->name);
    field->is_unsigned = column_shape_is(column, "*int unsigned");
    field->charset = charsets_find_named(charsets, is_text ? column->charset : "binary");
    if (!field->charset)
        return false;
    if (column_shape_is(column, "@(enum|set)\\(*"))
        take_labels(column->type, &field->labels);
    field_adopt_plugin_type(field, column->type);

    struct wc_buf logged = {0};
    put_type(field, &logged);
    bool fits = field->kind == FIELD_VECTOR ||
                        (field->kind == FIELD_VARCHAR && column_shape_is(column, "vector*"))
                    ? column_shape_is(column, "vector*")
                    : strcmp(wc_buf_text(&logged), column->type) == 0;
    wc_buf_free(&logged);
    return fits && field->nullable != column->not_null;
}

bool
row_metadata_adopt(struct row_metadata *metadata, const struct table_shape *shape,
                   enum vendor vendor, struct charsets *charsets)
{
    if (!shape->is_whole || shape->count > metadata->field_count || shape->key.count > shape->count)
        return false;
    for (size_t i = 0; i < shape->count; i++)
        if (!adopt_column(&metadata->fields[i], &shape->columns[i], charsets))
            return false;
    for (size_t i = shape->count; i < metadata->field_count; i++) {
        struct field *field = &metadata->fields[i];
        if (vendor != VENDOR_MARIADB || !shape->may_hash || field->kind != FIELD_INTEGER ||
            field->width != sizeof(uint64_t))
            return false;
        field->name = wc_strdup("DB_ROW_HASH");
    }
    for (size_t i = 0; i < shape->key.count; i++) {
        const struct column_shape *column = table_shape_find(shape, shape->key.items[i]);
        if (!column)
            return false;
        metadata->primary[metadata->primary_count++] = (uint16_t)(column - shape->columns);
    }
    metadata->shown_count = shape->count;
    return metadata->described = true;
}

struct table_def *
row_metadata_define(const struct row_metadata *metadata, const char *database, const char *name)
{
    struct table_def *def = shape_new(database, name);
    struct wc_buf type = {0};
    for (size_t i = 0; i < metadata->shown_count; i++) {
        type.len = 0;
        put_type(&metadata->fields[i], &type);
        struct column_def *column = shape_add_column(def, metadata->fields[i].name);
        mysql_column_set_type(column, wc_buf_text(&type));
        column->not_null = !metadata->fields[i].nullable;
    }
    wc_buf_free(&type);
    table_def_set_primary(def, metadata->primary, metadata->primary_count);
    return def;
}
