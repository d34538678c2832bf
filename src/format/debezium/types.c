/* Which of Debezium's types a column gets, and the values that stand in for those it lacks. */
#include <stdlib.h>
#include <strings.h>

#include "base/text.h"
#include "debezium.h"
#include "postgres/catalog/rows.h"
#include "walfmt/type_oids.h"

enum { NO_ARRAYS = 1, MARKS_ARRAYS = 2 };

/*
 * computed is the text that stands for a default that calls a function. A type without it gets no
 * default at all.
 */
static const struct known_type {
    const char *name;
    enum kind kind;
    unsigned traits;
    const char *computed;
} known_types[] = {
    {"boolean", AS_BOOLEAN, 0, "f"},
    {"smallint", AS_INT16, 0, "0"},
    {"integer", AS_INT32, MARKS_ARRAYS, "0"},
    {"bigint", AS_INT64, MARKS_ARRAYS, "0"},
    {"oid", AS_INT64, 0, NULL},
    {"real", AS_FLOAT, 0, "0"},
    {"double precision", AS_DOUBLE, 0, "0"},
    {"numeric", AS_DECIMAL, 0, "0.0"},
    {"money", AS_DECIMAL, NO_ARRAYS, NULL},
    {"text", AS_STRING, MARKS_ARRAYS, ""},
    {"character varying", AS_STRING, MARKS_ARRAYS, ""},
    {"character", AS_STRING, MARKS_ARRAYS, ""},
    {"\"char\"", AS_STRING, 0, NULL},
    {"name", AS_STRING, NO_ARRAYS, NULL},
    {"bytea", AS_BYTEA, MARKS_ARRAYS, NULL},
    {"bit", AS_BITS, NO_ARRAYS, "0"},
    {"bit varying", AS_BITS, NO_ARRAYS, "0"},
    {"date", AS_DATE, MARKS_ARRAYS, "1970-01-01"},
    {"time without time zone", AS_MICRO_TIME, 0, "00:00"},
    {"time with time zone", AS_ZONED_TIME, 0, NULL},
    {"timestamp without time zone", AS_MICRO_TIMESTAMP, 0, "1970-01-01"},
    {"timestamp with time zone", AS_ZONED_TIMESTAMP, 0, "1970-01-01"},
    {"interval", AS_DURATION, NO_ARRAYS, "00:00"},
    {"uuid", AS_UUID, MARKS_ARRAYS, "00000000-0000-0000-0000-000000000000"},
    {"json", AS_JSON, MARKS_ARRAYS, "{}"},
    {"jsonb", AS_JSON, MARKS_ARRAYS, "{}"},
    {"xml", AS_XML, NO_ARRAYS, ""},
    {"tsvector", AS_TSVECTOR, 0, NULL},
    {"point", AS_POINT, NO_ARRAYS, NULL},
    {"inet", AS_STRING, 0, NULL},
    {"cidr", AS_STRING, 0, NULL},
    {"macaddr", AS_STRING, 0, NULL},
    {"macaddr8", AS_STRING, 0, NULL},
    {"int4range", AS_STRING, 0, NULL},
    {"int8range", AS_STRING, 0, NULL},
    {"numrange", AS_STRING, 0, NULL},
    {"daterange", AS_STRING, 0, NULL},
    {"tsrange", AS_STRING, 0, NULL},
    {"tstzrange", AS_STRING, 0, NULL},
    {"citext", AS_STRING, 0, NULL},
    {"isbn", AS_STRING, 0, NULL},
    {"hstore", AS_HSTORE, 0, NULL},
    {"ltree", AS_LTREE, 0, NULL},
    {"geometry", AS_GEOMETRY, 0, NULL},
    {"geography", AS_GEOGRAPHY, 0, NULL},
    {"vector", AS_DOUBLE_VECTOR, 0, NULL},
    {"halfvec", AS_FLOAT_VECTOR, 0, NULL},
    {"sparsevec", AS_SPARSE_VECTOR, 0, NULL},
};

static bool
is_printed_by(const struct wf_type *type, const char *function)
{
    return type->decoder && strcmp(type->decoder->output_function, function) == 0;
}

/* An extension's type has a name of its own, in any schema, but no fixed OID. */
static const struct known_type *
find_type(const struct wf_type *type)
{
    static const struct known_type enum_type = {"", AS_ENUM, 0, NULL};
    if (is_printed_by(type, "enum_out"))
        return &enum_type;
    const char *dot = strrchr(type->name, '.');
    for (size_t i = 0; i < ARRAY_LEN(known_types) && !is_printed_by(type, "record_out"); i++)
        if (strcmp(known_types[i].name, dot ? dot + 1 : type->name) == 0)
            return &known_types[i];
    return NULL;
}

static const struct wf_type *
element_or_self(const struct wf_type *type)
{
    return type->element && is_printed_by(type, "array_out") ? type->element : type;
}

static void
read_modifiers(const char *type, struct mapping *mapping)
{
    /* Debezium's driver takes the 11 bits of a negative scale for a positive one. */
    enum { SCALE_MASK = 0x7FF };
    char *at = strchr(type, '(');
    mapping->precision = at ? (int32_t)strtol(at + 1, &at, 10) : -1;
    mapping->scale = at && *at == ',' ? (int32_t)strtol(at + 1, NULL, 10) & SCALE_MASK : 0;
}

static enum kind
decimal_kind(const struct format_choice *choice, struct mapping *mapping)
{
    const char *mode = choice->texts[DECIMAL_MODE];
    if (mapping->oid == MONEY_OID)
        mapping->scale = choice->texts[MONEY_DIGITS][0] - '0';
    if (strcmp(mode, "precise") != 0)
        return strcmp(mode, "double") == 0 ? AS_DECIMAL_DOUBLE : AS_DECIMAL_STRING;
    return mapping->precision < 0 && mapping->oid != MONEY_OID ? AS_VARIABLE_DECIMAL : AS_DECIMAL;
}

/* What the options and the modifiers make of a type's kind. */
static enum kind
refine(const struct format_choice *choice, enum kind kind, struct mapping *mapping)
{
    bool as_connect = strcmp(choice->texts[TIME_MODE], "connect") == 0;
    bool is_coarse = mapping->precision >= 0 && mapping->precision <= 3;
    switch (kind) {
    case AS_DECIMAL:
        return decimal_kind(choice, mapping);
    case AS_BITS:
        return mapping->precision == 1 ? AS_BOOLEAN : kind;
    case AS_DATE:
        return as_connect ? AS_CONNECT_DATE : kind;
    case AS_MICRO_TIME:
        is_coarse &= strcmp(choice->texts[TIME_MODE], "adaptive") == 0;
        return as_connect ? AS_CONNECT_TIME : is_coarse ? AS_MILLI_TIME : kind;
    case AS_MICRO_TIMESTAMP:
        return as_connect ? AS_CONNECT_TIMESTAMP : is_coarse ? AS_MILLI_TIMESTAMP : kind;
    default:
        return kind;
    }
}

struct mapping
debezium_map(const struct format_choice *choice, const struct column *column)
{
    const struct wf_type *type = element_or_self(column->type);
    const struct known_type *known = find_type(type);
    struct mapping mapping = {
        .oid = type->oid, .is_array = type != column->type, .delimiter = type->delimiter};
    read_modifiers(column->details ? column->details->root_type : column->def->type, &mapping);
    if (known && mapping.is_array && known->traits & NO_ARRAYS)
        return mapping;
    bool is_array_of_domain = mapping.is_array && column->type->oid >= FIRST_USER_OID &&
                              type->oid != 0 && type->oid < FIRST_USER_OID;
    mapping.marks_unchanged = !mapping.is_array || (known && known->traits & MARKS_ARRAYS);
    if (known && !is_array_of_domain)
        mapping.kind = refine(choice, known->kind, &mapping);
    else if (!column->details && !type->decoder) /* it may be an enum, or a domain over anything */
        mapping.kind = AS_STRING;
    else if (choice->options[UNKNOWN_TYPES])
        mapping.kind = AS_UNKNOWN;
    return mapping;
}

static bool
is_computed(const char *expression)
{
    static const char *const keywords[] = {"current_timestamp", "current_time", "current_date",
                                           "localtime", "localtimestamp"};
    for (size_t i = 0; i < ARRAY_LEN(keywords); i++)
        if (strcasecmp(expression, keywords[i]) == 0)
            return true;
    const char *name = expression + (*expression == '(');
    size_t len = strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.");
    return len > 0 && name[len] == '(';
}

/* Debezium takes an expression's first quoted text for its value, or else all of it. */
static void
put_first_literal(const char *expression, struct wc_buf *out)
{
    const char *quote = strchr(expression, '\'');
    if (!quote) {
        wc_buf_puts(out, expression);
        return;
    }
    for (const char *at = quote + 1; *at && (*at != '\'' || *++at == '\''); at++)
        wc_buf_putc(out, *at);
}

void
debezium_put_default(const struct column *column, const struct converting *converting)
{
    const char *expression = column->details ? column->details->default_text : NULL;
    const struct known_type *known = find_type(column->type);
    enum kind kind = converting->mapping->kind;
    if (!expression || !known || column->def->type_oid != column->type->oid ||
        kind == AS_VARIABLE_DECIMAL || has_prefix(expression, "NULL::") ||
        (kind == AS_ENUM ? *expression != '\'' : !known->computed))
        return;

    struct wc_buf text = {0};
    if (known->computed && is_computed(expression))
        wc_buf_puts(&text, known->computed);
    else
        put_first_literal(expression, &text);
    size_t start = converting->out->len;
    convert_fn *convert =
        kind == AS_FLOAT || kind == AS_DOUBLE ? convert_rounded_float : debezium_convert;
    if (!convert(converting, wc_bytes_of(wc_buf_text(&text))))
        converting->out->len = start;
    wc_buf_free(&text);
}

void
debezium_put_zero(const struct converting *converting)
{
    struct mapping mapping = *converting->mapping;
    struct converting plain = *converting;
    plain.mapping = &mapping;
    mapping.precision = 0;
    if (mapping.is_array)
        PUT_LITERAL(converting->out, "[]");
    else
        debezium_kinds[mapping.kind].convert(&plain,
                                             wc_bytes_of(debezium_kinds[mapping.kind].zero));
}

static void
put_marked_array(struct wc_bytes mark, enum kind kind, struct wc_buf *out)
{
    wc_buf_putc(out, '[');
    if (kind == AS_UUID) {
        /* The name-based UUID of the default placeholder. */
        PUT_LITERAL(out, "\"b68a35a7-17ad-35b3-af2a-ae46edb4545a\"");
    } else if (kind == AS_BYTEA) {
        debezium_put_bytes(out, mark);
    } else if (kind == AS_STRING || kind == AS_JSON) {
        debezium_put_string(out, mark, true);
    } else {
        for (size_t i = 0; i < mark.len; i++)
            wc_buf_printf(out, "%u,", mark.ptr[i]);
    }
    close_list(out, ']');
}

void
debezium_put_placeholder(const char *placeholder, const struct converting *converting)
{
    struct wc_bytes mark = wc_bytes_of(placeholder);
    enum kind kind = converting->mapping->kind;
    if (!converting->mapping->marks_unchanged)
        return;
    if (converting->mapping->is_array) {
        put_marked_array(mark, kind, converting->out);
    } else if (kind == AS_HSTORE) {
        struct wc_buf map = {0};
        for (const char *before = "{:"; *before; before++) {
            wc_buf_putc(&map, *before);
            debezium_put_string(&map, mark, true);
        }
        wc_buf_putc(&map, '}');
        convert_string(converting, wc_buf_bytes(&map));
        wc_buf_free(&map);
    } else if (kind == AS_BYTEA || kind == AS_UNKNOWN) {
        convert_unknown(converting, mark);
    } else if (debezium_kinds[kind].convert == convert_string || kind == AS_DECIMAL_STRING) {
        convert_string(converting, mark);
    }
}
