/* A column's definition in CREATE TABLE or ALTER TABLE. */
#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>

#include "base/printable.h"
#include "sql/mysql/types.h"
#include "statement.h"
#include "walfmt/value.h"
#include "wire.h"

enum { MODE_REAL_AS_FLOAT = 1, MOST_FLOAT_BITS = 24 };

/* ORACLE, MAXDB and EMPTY_STRING_IS_NULL give MariaDB's types and literals other meanings. */
#define FOREIGN_MODES (1 << 9 | 1 << 12 | UINT64_C(1) << 32)

#define DAY "[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]"
#define CLOCK "[0-9][0-9]:[0-9][0-9]:[0-9][0-9]"

enum modifiers { DROPPED, KEPT, LABELS };

/* Longer spellings come first. */
static const struct spelling {
    const char *words;
    const char *name;
    enum modifiers modifiers;
    const char *usual_modifiers;
} spellings[] = {
    {"TINYINT|INT1|BOOLEAN|BOOL", "tinyint", DROPPED, ""},
    {"SMALLINT|INT2", "smallint", DROPPED, ""},
    {"MEDIUMINT|MIDDLEINT|INT3", "mediumint", DROPPED, ""},
    {"INTEGER|INT|INT4", "int", DROPPED, ""},
    {"BIGINT|INT8|SERIAL", "bigint", DROPPED, ""},
    {"DECIMAL|NUMERIC|DEC|FIXED", "decimal", KEPT, "(10,0)"},
    {"FLOAT|FLOAT4", "float", DROPPED, ""},
    {"DOUBLE PRECISION|DOUBLE|FLOAT8|REAL", "double", DROPPED, ""},
    {"BIT", "bit", KEPT, "(1)"},
    {"YEAR", "year", DROPPED, ""},
    {"DATE", "date", DROPPED, ""},
    {"TIME", "time", KEPT, ""},
    {"DATETIME", "datetime", KEPT, ""},
    {"TIMESTAMP", "timestamp", KEPT, ""},
    {"VARCHAR|NVARCHAR|CHARACTER VARYING|CHAR VARYING|NATIONAL VARCHAR", "varchar", KEPT, ""},
    {"CHARACTER|CHAR|NCHAR", "char", KEPT, "(1)"},
    {"VARBINARY", "varbinary", KEPT, ""},
    {"BINARY", "binary", KEPT, "(1)"},
    {"TINYTEXT", "tinytext", DROPPED, ""},
    {"TEXT", "text", DROPPED, ""},
    {"MEDIUMTEXT", "mediumtext", DROPPED, ""},
    {"LONGTEXT", "longtext", DROPPED, ""},
    {"TINYBLOB", "tinyblob", DROPPED, ""},
    {"BLOB", "blob", DROPPED, ""},
    {"MEDIUMBLOB", "mediumblob", DROPPED, ""},
    {"LONGBLOB", "longblob", DROPPED, ""},
    {"ENUM", "enum", LABELS, ""},
    {"SET", "set", LABELS, ""},
    {"JSON", "json", DROPPED, ""},
    {"UUID", "uuid", DROPPED, ""},
    {"INET4", "inet4", DROPPED, ""},
    {"INET6", "inet6", DROPPED, ""},
    {"VECTOR", "vector", KEPT, ""},
    {"GEOMETRY|POINT|LINESTRING|POLYGON|MULTIPOINT|MULTILINESTRING|MULTIPOLYGON|GEOMCOLLECTION|"
     "GEOMETRYCOLLECTION",
     "geometry", DROPPED, ""},
};

struct declared {
    const struct spelling *spelling;
    const char *name;
    struct string_list modifiers;
    struct clause *clause;
    bool understood; /* its type is */
    bool is_unsigned;
    bool not_null;
    bool has_default;
    bool default_in_brackets;
    bool says_null;
    bool computed; /* older rows get values that the statement does not hold */
    bool defaults_to_now;
    char *literal; /* its default, unless that is NULL */
    bool literal_is_string;
};

static bool
is(const struct declared *declared, const char *pattern)
{
    return fnmatch(pattern, declared->name, FNM_EXTMATCH) == 0;
}

static bool
matches(const char *text, const char *pattern)
{
    return fnmatch(pattern, text, FNM_EXTMATCH) == 0;
}

static void
read_modifiers(struct lexer *lexer, struct declared *declared)
{
    if (!lexer_takes(lexer, "("))
        return;
    do {
        bool is_label = declared->spelling->modifiers == LABELS;
        declared->understood &= lexer->kind == (is_label ? TOKEN_STRING : TOKEN_WORD);
        declared->understood &= !memmem(lexer->token.ptr, lexer->token.len, "\\0", 2) &&
                                !memchr(lexer->token.ptr, 0, lexer->token.len);
        char *text = lexer_take_text(lexer);
        for (size_t len = strlen(text); len > 0 && text[len - 1] == ' ';)
            text[--len] = 0;
        declared->understood &= is_label || strspn(text, "0123456789") == strlen(text);
        string_list_add(&declared->modifiers, text);
        free(text);
    } while (lexer_takes(lexer, ","));
    declared->understood &= lexer_takes(lexer, ")");
}

static bool
read_type(struct statement *statement, struct declared *declared)
{
    struct lexer *lexer = &statement->lexer;
    bool is_real = lexer_sees(lexer, "REAL");
    struct column_shape *column = &declared->clause->column;
    declared->is_unsigned = declared->clause->unique = column->counts = lexer_sees(lexer, "SERIAL");
    if (lexer_sees(lexer, "NCHAR|NVARCHAR|NATIONAL"))
        text_replace(&column->charset, "utf8mb3");
    for (size_t i = 0; i < ARRAY_LEN(spellings) && !declared->spelling; i++)
        if (lexer_takes(lexer, spellings[i].words))
            declared->spelling = &spellings[i];
    if (!declared->spelling)
        return false;

    declared->name = declared->spelling->name;
    declared->understood = statement->vendor == VENDOR_MYSQL || !(lexer->sql_mode & FOREIGN_MODES);
    read_modifiers(lexer, declared);
    /* A length chooses among the four sizes. */
    declared->understood &= !is(declared, "@(text|blob)") || declared->modifiers.count == 0;
    column->narrowed = (is(declared, "@(float|double)") && declared->modifiers.count > 1) ||
                       (is(declared, "year") && string_list_has(&declared->modifiers, "2"));
    if (is(declared, "json"))
        text_replace(&column->charset, "utf8mb4");
    if (is_real && lexer->sql_mode & MODE_REAL_AS_FLOAT)
        declared->name = "float";
    else if (is(declared, "float") && declared->modifiers.count == 1 &&
             strtol(declared->modifiers.items[0], NULL, 10) > MOST_FLOAT_BITS)
        declared->name = "double";
    else if (is(declared, "json") && statement->vendor == VENDOR_MARIADB)
        declared->name = "longtext";
    return true;
}

/* A number is several tokens, with nothing between them. */
static char *
take_number(struct lexer *lexer)
{
    struct wc_buf text = {0};
    for (const uint8_t *end = lexer->token.ptr;
         lexer->token.ptr == end && !lexer_ends_clause(lexer); lexer_skip(lexer)) {
        wc_buf_put(&text, lexer->token.ptr, lexer->token.len);
        end += lexer->token.len;
    }
    return wc_buf_text(&text);
}

static bool
is_ascii(struct wc_bytes text)
{
    for (size_t i = 0; i < text.len; i++)
        if (text.ptr[i] >= 0x80)
            return false;
    return true;
}

static void
read_value(struct lexer *lexer, struct declared *declared)
{
    free(declared->literal);
    declared->literal = NULL;
    /* These give the bytes another character set than the statement's. */
    if (lexer_takes(lexer, "_binary|_utf8mb4|_utf8mb3|_utf8|_latin1|_ascii"))
        declared->computed |= lexer->kind != TOKEN_STRING || !is_ascii(lexer->token);
    declared->literal_is_string = lexer->kind == TOKEN_STRING;
    if (lexer_takes(lexer, "CURRENT_TIMESTAMP|NOW|LOCALTIMESTAMP|LOCALTIME")) {
        declared->defaults_to_now = true;
    } else if (lexer_sees(lexer, "TRUE|FALSE")) {
        declared->literal = wc_strdup(lexer_sees(lexer, "TRUE") ? "1" : "0");
    } else if (declared->literal_is_string) {
        declared->computed |= memmem(lexer->token.ptr, lexer->token.len, "\\0", 2) != NULL;
        declared->literal = lexer_take_text(lexer);
        declared->computed |= lexer->kind == TOKEN_STRING;
    } else if (!lexer_takes(lexer, "NULL")) {
        declared->literal = take_number(lexer);
    }
}

/* MySQL takes the default of a long type only in brackets, so ORMs put literals there too. */
static void
read_default(struct lexer *lexer, struct declared *declared)
{
    struct lexer inside = *lexer;
    declared->has_default = true;
    declared->default_in_brackets = lexer_takes(&inside, "(");
    if (!declared->default_in_brackets) {
        read_value(lexer, declared);
        return;
    }
    read_value(&inside, declared);
    declared->computed |= !lexer_sees(&inside, ")");
    lexer_skip(lexer);
}

static bool
read_place(struct lexer *lexer, struct clause *clause)
{
    if (!lexer_takes(lexer, "AFTER"))
        return lexer_takes(lexer, "FIRST") && (clause->first = true);
    free(clause->after);
    clause->after = lexer_take_text(lexer);
    return true;
}

static bool
read_charset(struct lexer *lexer, struct declared *declared)
{
    char **charset = &declared->clause->column.charset;
    if (lexer_sees(lexer, "COLLATE DEFAULT"))
        return lexer_takes(lexer, "COLLATE DEFAULT");
    if (!lexer_sees(lexer, "ASCII|UNICODE"))
        return statement_take_charset(lexer, charset);
    text_replace(charset, lexer_sees(lexer, "ASCII") ? "latin1" : "ucs2");
    lexer_next(lexer);
    return true;
}

static void
read_attributes(struct lexer *lexer, struct declared *declared)
{
    struct clause *clause = declared->clause;
    while (!lexer_ends_clause(lexer) && !lexer_sees(lexer, "PARTITION BY")) {
        if (lexer_takes(lexer, "UNSIGNED|ZEROFILL"))
            declared->is_unsigned = true;
        else if (lexer_takes(lexer, "NOT NULL"))
            declared->not_null = true;
        else if (lexer_takes(lexer, "NULL"))
            declared->says_null = true;
        else if (lexer_takes(lexer, "UNIQUE KEY|UNIQUE"))
            clause->unique = true;
        else if (lexer_takes(lexer, "PRIMARY KEY|KEY"))
            clause->primary = declared->not_null = true;
        else if (lexer_takes(lexer, "SERIAL DEFAULT VALUE"))
            clause->unique = clause->column.counts = true;
        else if (lexer_takes(lexer, "AUTO_INCREMENT"))
            clause->column.counts = true;
        else if (lexer_takes(lexer, "AS"))
            clause->column.generated = true;
        else if (lexer_takes(lexer, "BYTE|VARYING|VARCHAR|WITH SYSTEM"))
            declared->understood = false;
        else if (lexer_takes(lexer, "REFERENCES|CONSTRAINT|SET"))
            lexer_next(lexer); /* a name, or what a foreign key sets */
        else if (lexer_takes(lexer, "DEFAULT"))
            read_default(lexer, declared);
        else if (!read_place(lexer, clause) && !read_charset(lexer, declared))
            lexer_skip(lexer);
    }
    declared->not_null |= clause->column.counts;
    declared->computed |= clause->column.counts || clause->column.generated;
}

static void
put_type(const struct declared *declared, struct wc_buf *out)
{
    const struct string_list *modifiers = &declared->modifiers;
    wc_buf_puts(out, declared->name);
    if (declared->spelling->modifiers == LABELS)
        shape_put_labels(modifiers, out);
    else if (modifiers->count == 0 || (is(declared, "*time*") && string_list_has(modifiers, "0")))
        wc_buf_puts(out, declared->spelling->usual_modifiers);
    else if (is(declared, "decimal"))
        wc_buf_printf(out, "(%.2s,%.2s)", modifiers->items[0],
                      modifiers->count > 1 ? modifiers->items[1] : "0");
    else if (declared->spelling->modifiers == KEPT)
        wc_buf_printf(out, "(%.5s)", modifiers->items[0]);
    if (declared->is_unsigned && is(declared, "*int"))
        wc_buf_puts(out, " unsigned");
}

/* Only a literal that needs no rounding. */
static bool
put_exact_number(const char *literal, int scale, struct wc_buf *out)
{
    const char *digits = literal + (literal[0] == '-');
    size_t whole = strspn(digits, "0123456789");
    const char *fraction = digits + whole + (digits[whole] == '.');
    size_t places = strspn(fraction, "0123456789");
    if (whole == 0 || (whole > 1 && digits[0] == '0') || fraction[places] || places > (size_t)scale)
        return false;
    wc_buf_put(out, literal, (size_t)(digits + whole - literal));
    if (scale > 0)
        wc_buf_printf(out, ".%s", fraction);
    for (; places < (size_t)scale; places++)
        wc_buf_putc(out, '0');
    return true;
}

static bool
put_bit_literal(const char *literal, int bits, struct wc_buf *out)
{
    bool is_binary = literal[0] == 'b' && literal[1] == '\'';
    char *end;
    uint64_t value =
        __builtin_bswap64(strtoull(literal + (is_binary ? 2 : 0), &end, is_binary ? 2 : 10));
    mysql_put_bits(out, (struct wc_bytes){(const uint8_t *)&value, sizeof value},
                   (size_t)WC_MIN(WC_MAX(bits, 1), 64));
    return strcmp(end, is_binary ? "'" : "") == 0;
}

/* Whether the literal is start and then a fraction that the column does not round. */
static bool
is_exact_time(const struct declared *declared, const char *literal, const char *start)
{
    const char *dot = strchr(literal, '.');
    size_t places = dot ? strlen(dot + 1) : 0;
    while (places > 0 && dot[places] == '0')
        places--;
    const struct string_list *modifiers = &declared->modifiers;
    char *pattern = wc_format("%s?(.+([0-9]))", start);
    bool exact = matches(literal, pattern) &&
                 places <= (modifiers->count > 0 ? strtoul(modifiers->items[0], NULL, 10) : 0);
    free(pattern);
    return exact;
}

/* Whether the server stores the string just as it is written. */
static bool
is_stored_verbatim(const struct declared *declared, const char *literal)
{
    if (is(declared, "@(enum|set)"))
        return string_list_has(&declared->modifiers, literal) ||
               (is(declared, "set") && !literal[0]);
    if (is(declared, "*text") ||
        (is(declared, "varchar") && declared->modifiers.count > 0 &&
         strlen(literal) <= strtoul(declared->modifiers.items[0], NULL, 10)))
        return true;
    if (is(declared, "*char"))
        return !matches(literal, "* ");
    if (is(declared, "json"))
        return strcmp(literal, "{}") == 0 || strcmp(literal, "[]") == 0;
    if (is(declared, "date"))
        return matches(literal, DAY);
    return is(declared, "@(time|datetime)") &&
           is_exact_time(declared, literal, is(declared, "time") ? CLOCK : DAY " " CLOCK);
}

static bool
put_binary_literal(const char *literal, bool is_string, struct wc_buf *out)
{
    wc_buf_puts(out, "\\x");
    if (is_string) {
        wc_buf_put_hex(out, wc_bytes_of(literal));
        return is_ascii(wc_bytes_of(literal));
    }
    if (!matches(literal, "@([xX]'*([[:xdigit:]])'|0x+([[:xdigit:]]))"))
        return false;
    const char *digits = literal + 2;
    size_t count = strcspn(digits, "'");
    if (count % 2)
        wc_buf_putc(out, '0');
    for (size_t i = 0; i < count; i++)
        wc_buf_putc(out, (char)tolower((unsigned char)digits[i]));
    return true;
}

/* MariaDB takes dashes anywhere, or none. */
static bool
put_uuid_literal(const char *literal, struct wc_buf *out)
{
    size_t count = 0;
    for (const char *at = literal; *at; at++) {
        if (*at == '-')
            continue;
        if (count == 8 || count == 12 || count == 16 || count == 20)
            wc_buf_putc(out, '-');
        wc_buf_putc(out, (char)tolower((unsigned char)*at));
        count++;
    }
    return count == 32 && matches(literal, "+([-[:xdigit:]])");
}

static bool
put_literal(const struct declared *declared, const struct column_def *column, const char *literal,
            bool is_string, struct wc_buf *out)
{
    if (is(declared, "@(*int|decimal)"))
        return put_exact_number(literal, column->scale, out);
    if (is(declared, "bit"))
        return !is_string && put_bit_literal(literal, column->precision, out);
    if (is(declared, "@(float|double)")) {
        mysql_put_selected(out, column, wc_bytes_of(literal));
        return declared->modifiers.count < 2 &&
               matches(literal, "?(-)*([0-9])?(.*([0-9]))?([eE]?([-+])+([0-9]))");
    }
    if (is(declared, "@(varbinary|*blob)"))
        return put_binary_literal(literal, is_string, out);
    if (is(declared, "uuid"))
        return is_string && put_uuid_literal(literal, out);
    if (is(declared, "datetime") && is_string && matches(literal, DAY)) {
        wc_buf_printf(out, "%s 00:00:00", literal);
        return true;
    }
    mysql_put_selected(out, column, wc_bytes_of(literal));
    return is_string && is_stored_verbatim(declared, literal);
}

/* False where the statement does not tell what older rows get. */
static bool
put_missing(const struct statement *statement, const struct declared *declared,
            const struct column_def *column, struct wc_buf *out)
{
    /* In a lax SQL mode, MySQL drops such a default with a warning. */
    if (declared->computed ||
        (statement->vendor == VENDOR_MYSQL && declared->literal && !declared->default_in_brackets &&
         is(declared, "@(*text|*blob|json)")))
        return false;
    if (declared->defaults_to_now) {
        wf_timestamptz_print(pg_micros_of_unix(statement->time * INT64_C(1000000)), out);
        return column->family == FAMILY_TIMESTAMPTZ && column->precision == 0;
    }
    if (declared->literal)
        return put_literal(declared, column, declared->literal, declared->literal_is_string, out);
    if (is(declared, "enum") && declared->modifiers.count > 0)
        return put_literal(declared, column, declared->modifiers.items[0], true, out);
    bool is_number = is(declared, "@(*int|decimal|bit|float|double)");
    return put_literal(declared, column, is_number ? "0" : "", !is_number, out);
}

static void
find_missing(const struct statement *statement, const struct declared *declared)
{
    struct clause *clause = declared->clause;
    clause->missing_unknown = clause->null_in_doubt && !declared->has_default;
    if (clause->missing_unknown || !(declared->not_null || declared->literal ||
                                     declared->computed || declared->defaults_to_now))
        return;
    struct wc_buf text = {0};
    struct table_def *table = shape_new("", "");
    clause->missing_unknown =
        !put_missing(statement, declared, shape_add_declared(table, &clause->column), &text) ||
        !printable_is_utf8(wc_buf_bytes(&text));
    clause->missing = clause->missing_unknown ? NULL : wc_strdup(wc_buf_text(&text));
    table_def_free(table);
    wc_buf_free(&text);
}

void
statement_read_column(struct statement *statement, struct clause *clause)
{
    struct declared declared = {.clause = clause};
    bool has_type = read_type(statement, &declared);
    read_attributes(&statement->lexer, &declared);
    if (has_type) {
        struct wc_buf type = {0};
        put_type(&declared, &type);
        clause->null_in_doubt =
            is(&declared, "timestamp") && !declared.says_null && !declared.not_null;
        declared.not_null |= clause->null_in_doubt && statement->fills_timestamps;
        clause->column.not_null = declared.not_null;
        clause->column.narrowed |= declared.is_unsigned && !is(&declared, "*int");
        if (declared.understood && printable_is_utf8(wc_buf_bytes(&type)))
            clause->column.type = wc_strdup(wc_buf_text(&type));
        wc_buf_free(&type);
    }
    if (clause->column.type && !clause->old_name)
        find_missing(statement, &declared);
    string_list_free(&declared.modifiers);
    free(declared.literal);
}
