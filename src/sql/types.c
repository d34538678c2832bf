/* The type that a source's column gets in a table that walcap makes. */
#include <ctype.h>
#include <stdlib.h>

#include "internal.h"
#include "sql/mysql/types.h"
#include "value.h"

enum {
    MYSQL_KEY_BYTES = 3072,
    MYSQL_CHARACTER_BYTES = 4,
    MYSQL_SHORT_TEXT = 255, /* longer VARCHARs would soon fill a row's 65,535 bytes */
    MYSQL_DECIMAL_DIGITS = 65,
    MYSQL_DECIMAL_SCALE = 30,
};

/* Where these are NULL, the engine keeps the value's text. */
static const struct {
    const char *mysql;
    const char *sqlite;
} fixed_types[FAMILY_ARRAY + 1] = {
    [FAMILY_BOOL] = {"TINYINT(1)", "BOOLEAN"},
    [FAMILY_INT2] = {"SMALLINT", "SMALLINT"},
    [FAMILY_INT4] = {"INT", "INTEGER"},
    [FAMILY_INT8] = {"BIGINT", "INTEGER"},
    [FAMILY_FLOAT4] = {"DOUBLE", "REAL"},
    [FAMILY_FLOAT8] = {"DOUBLE", "REAL"},
    [FAMILY_BYTEA] = {"LONGBLOB", "BLOB"},
    [FAMILY_DATE] = {"DATE", NULL},
    [FAMILY_TIME] = {"TIME(6)", NULL},
    [FAMILY_TIMESTAMP] = {"DATETIME(6)", NULL},
    [FAMILY_TIMESTAMPTZ] = {"DATETIME(6)", NULL},
};

static bool
is_named(const char *type, size_t len, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strlen(names[i]) == len && strncasecmp(type, names[i], len) == 0)
            return true;
    return false;
}

static void
put_mysql_text(const struct dialect *dialect, const struct column_def *column, size_t key_width,
               struct wc_buf *out)
{
    bool is_bounded = (column->family == FAMILY_VARCHAR || column->family == FAMILY_CHAR) &&
                      column->precision > 0;
    size_t length = column->family == FAMILY_UUID ? 36
                    : is_bounded                  ? (size_t)column->precision
                                                  : SIZE_MAX;
    if (key_width > 0)
        length = WC_MIN(length, MYSQL_KEY_BYTES / MYSQL_CHARACTER_BYTES / key_width);
    if (key_width > 0 || length <= MYSQL_SHORT_TEXT)
        wc_buf_printf(out, "VARCHAR(%zu) %s", length, dialect->exact_collation);
    else
        wc_buf_puts(out, dialect->long_text_type);
}

/* False for a type that a key cannot have. Text becomes utf8mb4, which takes more bytes. */
static bool
put_mysql_native(const struct dialect *dialect, const struct column_def *column, size_t key_width,
                 struct wc_buf *out)
{
    static const char *const short_texts[] = {"char", "varchar", "enum", "set"};
    static const char *const long_texts[] = {"tinytext", "text", "mediumtext", "longtext"};
    const char *type = column->native_type;
    size_t len = strcspn(type, "( ");
    bool is_long = column->family == FAMILY_VARCHAR && column->precision > MYSQL_SHORT_TEXT;
    bool is_blob = len >= 4 && strncasecmp(type + len - 4, "blob", 4) == 0;
    if (is_long || is_named(type, len, long_texts, ARRAY_LEN(long_texts)) || (is_blob && key_width))
        return false;
    wc_buf_puts(out, type);
    if (is_named(type, len, short_texts, ARRAY_LEN(short_texts)))
        wc_buf_printf(out, " %s", dialect->exact_collation);
    return true;
}

static void
put_mysql_type(const struct dialect *dialect, const struct column_def *column, size_t key_width,
               struct wc_buf *out)
{
    if (column->native_type && put_mysql_native(dialect, column, key_width, out))
        return;
    int scale = WC_MAX(column->scale, 0);
    int digits = WC_MAX(column->precision - column->scale, 0) + scale;
    if (column->family == FAMILY_BYTEA && key_width > 0)
        wc_buf_printf(out, "VARBINARY(%zu)", MYSQL_KEY_BYTES / key_width);
    else if (fixed_types[column->family].mysql)
        wc_buf_puts(out, fixed_types[column->family].mysql);
    else if (column->family == FAMILY_NUMERIC && column->precision > 0 &&
             digits <= MYSQL_DECIMAL_DIGITS && scale <= MYSQL_DECIMAL_SCALE)
        wc_buf_printf(out, "DECIMAL(%d,%d)", digits, scale);
    else
        put_mysql_text(dialect, column, key_width, out);
}

/* It has no ranges, domains, nested arrays or arrays of JSON, and its integer has 64 bits. */
static const char *
cockroachdb_type(const struct column_def *column)
{
    static const char *const same[] = {"boolean",
                                       "smallint",
                                       "bigint",
                                       "real",
                                       "double precision",
                                       "numeric",
                                       "text",
                                       "character varying",
                                       "character",
                                       "bytea",
                                       "date",
                                       "time",
                                       "timestamp",
                                       "interval",
                                       "time without time zone",
                                       "time with time zone",
                                       "timestamp without time zone",
                                       "timestamp with time zone",
                                       "uuid",
                                       "bit",
                                       "bit varying",
                                       "inet"};
    static const char *const under_domains[FAMILY_ARRAY + 1] = {[FAMILY_BOOL] = "boolean",
                                                                [FAMILY_INT2] = "int2",
                                                                [FAMILY_INT4] = "int4",
                                                                [FAMILY_INT8] = "int8",
                                                                [FAMILY_FLOAT4] = "float4",
                                                                [FAMILY_FLOAT8] = "float8",
                                                                [FAMILY_NUMERIC] = "numeric",
                                                                [FAMILY_BYTEA] = "bytea",
                                                                [FAMILY_DATE] = "date",
                                                                [FAMILY_TIME] = "time",
                                                                [FAMILY_TIMETZ] = "timetz",
                                                                [FAMILY_TIMESTAMP] = "timestamp",
                                                                [FAMILY_TIMESTAMPTZ] =
                                                                    "timestamptz",
                                                                [FAMILY_INTERVAL] = "interval",
                                                                [FAMILY_UUID] = "uuid",
                                                                [FAMILY_JSONB] = "jsonb",
                                                                [FAMILY_BIT] = "varbit",
                                                                [FAMILY_VARBIT] = "varbit"};
    const char *type = column->type;
    bool odd_scale = column->family == FAMILY_NUMERIC && column->precision > 0 &&
                     (column->scale < 0 || column->scale > column->precision);
    if (strcmp(type, "integer[]") == 0)
        return "int4[]";
    if (!odd_scale && is_named(type, strcspn(type, "(["), same, ARRAY_LEN(same)))
        return type;
    return under_domains[column->family] ? under_domains[column->family] : "text";
}

void
dialect_put_type(const struct dialect *dialect, const struct column_def *column, size_t key_width,
                 struct wc_buf *out)
{
    const char *in_sqlite = fixed_types[column->family].sqlite;
    if (dialect_is_mysql(dialect))
        put_mysql_type(dialect, column, key_width, out);
    else if (dialect->engine == ENGINE_SQLITE)
        wc_buf_puts(out, in_sqlite ? in_sqlite : dialect->long_text_type);
    else
        wc_buf_puts(out, dialect->engine == ENGINE_COCKROACHDB ? cockroachdb_type(column)
                                                               : column->type);
}

void
add_mapped_column(const struct dialect *dialect, const struct column_def *source, size_t key_width,
                  struct table_def *table)
{
    struct column_def *column = described_column(table, source->name);
    struct wc_buf spelled = {0};
    dialect_put_type(dialect, source, key_width, &spelled);
    char *type = wc_buf_text(&spelled);
    if (dialect_is_mysql(dialect)) {
        char *collation = strstr(type, dialect->exact_collation);
        if (collation)
            collation[-1] = '\0';
        for (char *at = type; isalpha((unsigned char)*at); at++)
            *at = (char)tolower((unsigned char)*at);
        mysql_column_set_type(column, type);
    } else if (dialect->engine == ENGINE_SQLITE) {
        sqlite_column_set_type(column, type);
    } else {
        column_def_set_type(column, type);
    }
    wc_buf_free(&spelled);
}

bool
family_is_text(enum type_family family)
{
    return (family >= FAMILY_TEXT && family <= FAMILY_CHAR) || family == FAMILY_ENUM;
}

bool
family_is_float(enum type_family family)
{
    return family == FAMILY_FLOAT4 || family == FAMILY_FLOAT8;
}

bool
family_is_number(enum type_family family)
{
    return family >= FAMILY_INT2 && family <= FAMILY_NUMERIC;
}

bool
column_holds_numbers(const struct column_def *column)
{
    return family_is_number(column->family == FAMILY_ARRAY ? column->element.family
                                                           : column->family);
}

bool
column_is_native(const struct column_def *column, const char *name)
{
    return has_prefix(column->native_type, name) &&
           !isalnum((unsigned char)column->native_type[strlen(name)]);
}

bool
value_may_be_cut(const struct column_def *target)
{
    return target->precision >= 0 || has_prefix(target->type, "interval ");
}

/* MySQL's type is told by PostgreSQL's nearest, which a column of PostgreSQL then has. */
bool
value_types_agree(const struct column_def *source, const struct column_def *target)
{
    if (target->native_type)
        return source->native_type && strcmp(source->native_type, target->native_type) == 0;
    return source->family == target->family && source->precision == target->precision &&
           source->scale == target->scale && strcmp(source->type, target->type) == 0;
}
