/* Reads and writes names as PostgreSQL spells them, without a catalog. */
#include <stdlib.h>

#include "base/text.h"
#include "definition.h"

/* From libpgcommon. Declared here because the server's headers replace libc's functions. */
extern const struct keyword_list ScanKeywords;
extern const uint8_t ScanKeywordCategories[];
int ScanKeywordLookup(const char *word, const struct keyword_list *keywords);

static const struct builtin {
    const char *name;
    const char *alias;
    uint32_t oid;
    uint32_t array_oid;
    const char *output_function;
    int16_t len;
    enum type_family family;
} builtins[] = {
    {"boolean", "bool", 16, 1000, "boolout", 1, FAMILY_BOOL},
    {"smallint", "int2", 21, 1005, "int2out", 2, FAMILY_INT2},
    {"integer", "int4", 23, 1007, "int4out", 4, FAMILY_INT4},
    {"bigint", "int8", 20, 1016, "int8out", 8, FAMILY_INT8},
    {"real", "float4", 700, 1021, "float4out", 4, FAMILY_FLOAT4},
    {"double precision", "float8", 701, 1022, "float8out", 8, FAMILY_FLOAT8},
    {"numeric", "decimal", 1700, 1231, "numeric_out", -1, FAMILY_NUMERIC},
    {"text", NULL, 25, 1009, "textout", -1, FAMILY_TEXT},
    {"character varying", "varchar", 1043, 1015, "varcharout", -1, FAMILY_VARCHAR},
    {"character", "bpchar", 1042, 1014, "bpcharout", -1, FAMILY_CHAR},
    {"character", "char", 1042, 1014, "bpcharout", -1, FAMILY_CHAR},
    {"bytea", NULL, 17, 1001, "byteaout", -1, FAMILY_BYTEA},
    {"date", NULL, 1082, 1182, "date_out", 4, FAMILY_DATE},
    {"time without time zone", "time", 1083, 1183, "time_out", 8, FAMILY_TIME},
    {"time with time zone", "timetz", 1266, 1270, "timetz_out", 12, FAMILY_TIMETZ},
    {"timestamp without time zone", "timestamp", 1114, 1115, "timestamp_out", 8, FAMILY_TIMESTAMP},
    {"timestamp with time zone", "timestamptz", 1184, 1185, "timestamptz_out", 8,
     FAMILY_TIMESTAMPTZ},
    {"interval", NULL, 1186, 1187, "interval_out", 16, FAMILY_INTERVAL},
    {"uuid", NULL, 2950, 2951, "uuid_out", 16, FAMILY_UUID},
    {"json", NULL, 114, 199, "json_out", -1, FAMILY_JSON},
    {"jsonb", NULL, 3802, 3807, "jsonb_out", -1, FAMILY_JSONB},
    {"bit", "\"bit\"", 1560, 1561, "bit_out", -1, FAMILY_BIT},
    {"bit varying", "varbit", 1562, 1563, "varbit_out", -1, FAMILY_VARBIT},
    {"\"char\"", NULL, 18, 1002, "charout", 1, FAMILY_OTHER},
    {"name", NULL, 19, 1003, "nameout", 64, FAMILY_OTHER},
    {"oid", NULL, 26, 1028, "oidout", 4, FAMILY_OTHER},
    {"xml", NULL, 142, 143, "xml_out", -1, FAMILY_OTHER},
    {"point", NULL, 600, 1017, "point_out", 16, FAMILY_OTHER},
    {"box", NULL, 603, 1020, "box_out", 32, FAMILY_OTHER},
    {"cidr", NULL, 650, 651, "cidr_out", -1, FAMILY_OTHER},
    {"money", NULL, 790, 791, "cash_out", 8, FAMILY_OTHER},
    {"macaddr", NULL, 829, 1040, "macaddr_out", 6, FAMILY_OTHER},
    {"inet", NULL, 869, 1041, "inet_out", -1, FAMILY_OTHER},
};

static enum type_family
family_of_oid(uint32_t oid)
{
    for (size_t i = 0; i < ARRAY_LEN(builtins); i++)
        if (builtins[i].oid == oid)
            return builtins[i].family;
    return FAMILY_OTHER;
}

static const struct builtin *
find_builtin(const char *name)
{
    /* An interval's fields follow its name. */
    if (has_prefix(name, "interval "))
        name = "interval";
    for (size_t i = 0; i < ARRAY_LEN(builtins); i++)
        if (strcmp(builtins[i].name, name) == 0 ||
            (builtins[i].alias && strcmp(builtins[i].alias, name) == 0))
            return &builtins[i];
    return NULL;
}

/* Appends type without its modifiers and brackets. Returns whether it had brackets. */
static bool
strip(const char *type, struct column_def *column, struct wc_buf *bare)
{
    bool quoted = false;
    for (const char *at = type; *at && (quoted || *at != '['); at++) {
        quoted ^= *at == '"';
        const char *close = !quoted && *at == '(' ? strchr(at, ')') : NULL;
        if (!close) {
            wc_buf_putc(bare, *at);
            continue;
        }
        char *end;
        long number = strtol(at + 1, &end, 10);
        column->precision = end > at + 1 ? (int32_t)number : -1;
        column->scale = *end == ',' ? (int32_t)strtol(end + 1, NULL, 10) : 0;
        at = close;
    }
    return *type && type[strlen(type) - 1] == ']';
}

static struct base_type
scalar_type(const struct builtin *builtin, const char *name)
{
    enum { BOX_OID = 603 };
    if (!builtin)
        return (struct base_type){.name = wc_strdup(name), .delimiter = ','};
    return (struct base_type){
        .name = wc_strdup(builtin->name),
        .oid = builtin->oid,
        .family = builtin->family,
        .decoder = wf_decoder_find(builtin->output_function, builtin->len),
        .delimiter = builtin->oid == BOX_OID ? ';' : ',',
    };
}

void
column_def_set_type(struct column_def *column, const char *type)
{
    char *copy = wc_strdup(type);
    free(column->type);
    free(column->type_name);
    free(column->base.name);
    free(column->element.name);
    column->type = copy;
    column->precision = column->typmod = -1;
    column->scale = 0;

    struct wc_buf bare = {0};
    bool is_array = strip(copy, column, &bare);
    const struct builtin *builtin = find_builtin(wc_buf_text(&bare));
    struct base_type scalar = scalar_type(builtin, wc_buf_text(&bare));
    wc_buf_free(&bare);
    column->element = is_array ? scalar : (struct base_type){0};
    column->base = scalar;
    if (is_array)
        column->base = (struct base_type){
            .name = wc_format("%s[]", scalar.name),
            .oid = builtin ? builtin->array_oid : 0,
            .family = FAMILY_ARRAY,
            .decoder = wf_decoder_find("array_out", -1),
            .delimiter = scalar.delimiter,
        };
    column->family = column->base.family;
    column->type_oid = column->base.oid;
    column->type_name = wc_strdup(column->base.name);
}

static bool
is_printed_by(const struct wf_type *type, const char *output_function)
{
    return type->decoder && strcmp(type->decoder->output_function, output_function) == 0;
}

static void
set_base(struct base_type *base, const struct wf_type *type)
{
    free(base->name);
    *base = (struct base_type){0};
    if (!type)
        return;
    base->name = type->name ? wc_strdup(type->name) : NULL;
    base->oid = type->oid;
    base->family = is_printed_by(type, "enum_out")    ? FAMILY_ENUM
                   : is_printed_by(type, "array_out") ? FAMILY_ARRAY
                                                      : family_of_oid(type->oid);
    base->decoder = type->decoder;
    base->delimiter = type->delimiter;
}

void
column_def_resolve_type(struct column_def *column, const struct wf_type *type)
{
    struct wc_buf bare = {0};
    column->precision = -1;
    column->scale = 0;
    strip(column->type ? column->type : "", column, &bare);
    wc_buf_free(&bare);

    set_base(&column->base, type);
    set_base(&column->element, type->element);
    column->family = column->base.family;
    string_list_free(&column->labels);
    for (size_t i = 0; i < type->label_count; i++)
        string_list_add(&column->labels, type->labels[i].text);
}

static bool
is_reserved(const char *word)
{
    enum { UNRESERVED = 0 };
    int keyword = ScanKeywordLookup(word, &ScanKeywords);
    return keyword >= 0 && ScanKeywordCategories[keyword] != UNRESERVED;
}

void
put_identifier(const char *name, struct wc_buf *out)
{
    if (*name && !(name[0] >= '0' && name[0] <= '9') &&
        !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_")] && !is_reserved(name)) {
        wc_buf_puts(out, name);
        return;
    }
    wc_buf_putc(out, '"');
    for (; *name; name++) {
        if (*name == '"')
            wc_buf_putc(out, '"');
        wc_buf_putc(out, *name);
    }
    wc_buf_putc(out, '"');
}
