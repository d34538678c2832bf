/* The rows of MySQL and MariaDB in the table of engines: their types, values and statements. */
#include "dialect.h"

#include <ctype.h>
#include <stdlib.h>

#include "sql/literal_write.h"
#include "types.h"
#include "walfmt/floats.h"

#define CHARACTER_SET "CHARACTER SET utf8mb4"

enum {
    MYSQL_KEY_BYTES = 3072,
    MYSQL_CHARACTER_BYTES = 4,
    MYSQL_SHORT_TEXT = 255, /* longer VARCHARs would soon fill a row's 65,535 bytes */
    MYSQL_DECIMAL_DIGITS = 65,
    MYSQL_DECIMAL_SCALE = 30,
};

/* The other families get DECIMAL, or keep the value's text. */
static const char *const fixed_types[FAMILY_ARRAY + 1] = {
    [FAMILY_BOOL] = "TINYINT(1)",
    [FAMILY_INT2] = "SMALLINT",
    [FAMILY_INT4] = "INT",
    [FAMILY_INT8] = "BIGINT",
    [FAMILY_FLOAT4] = "DOUBLE",
    [FAMILY_FLOAT8] = "DOUBLE",
    [FAMILY_BYTEA] = "LONGBLOB",
    [FAMILY_DATE] = "DATE",
    [FAMILY_TIME] = "TIME(6)",
    [FAMILY_TIMESTAMP] = "DATETIME(6)",
    [FAMILY_TIMESTAMPTZ] = "DATETIME(6)",
};

static void
put_text(const struct dialect *dialect, const struct column_def *column, size_t key_width,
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
put_native(const struct dialect *dialect, const struct column_def *column, size_t key_width,
           struct wc_buf *out)
{
    static const char *const short_texts[] = {"char", "varchar", "enum", "set"};
    static const char *const long_texts[] = {"tinytext", "text", "mediumtext", "longtext"};
    const char *type = column->native_type;
    size_t len = strcspn(type, "( ");
    bool is_long = column->family == FAMILY_VARCHAR && column->precision > MYSQL_SHORT_TEXT;
    bool is_blob = len >= 4 && strncasecmp(type + len - 4, "blob", 4) == 0;
    if (is_long || type_is_among(type, len, long_texts, ARRAY_LEN(long_texts)) ||
        (is_blob && key_width))
        return false;
    wc_buf_puts(out, type);
    if (type_is_among(type, len, short_texts, ARRAY_LEN(short_texts)))
        wc_buf_printf(out, " %s", dialect->exact_collation);
    return true;
}

static void
put_type(const struct dialect *dialect, const struct column_def *column, size_t key_width,
         struct wc_buf *out)
{
    if (column->native_type && put_native(dialect, column, key_width, out))
        return;
    int scale = WC_MAX(column->scale, 0);
    int digits = WC_MAX(column->precision - column->scale, 0) + scale;
    if (column->family == FAMILY_BYTEA && key_width > 0)
        wc_buf_printf(out, "VARBINARY(%zu)", MYSQL_KEY_BYTES / key_width);
    else if (fixed_types[column->family])
        wc_buf_puts(out, fixed_types[column->family]);
    else if (column->family == FAMILY_NUMERIC && column->precision > 0 &&
             digits <= MYSQL_DECIMAL_DIGITS && scale <= MYSQL_DECIMAL_SCALE)
        wc_buf_printf(out, "DECIMAL(%d,%d)", digits, scale);
    else
        put_text(dialect, column, key_width, out);
}

/* The most that values take of InnoDB's page, and of the server's row. */
struct room {
    long page;
    long row;
};

static const struct room long_value = {41, 12};

/* 0 unless it is a VARCHAR. */
static long
varchar_bytes(const struct column_def *column)
{
    bool is_short = (column->family == FAMILY_VARCHAR || column->family == FAMILY_CHAR) &&
                    column->precision > 0 && column->precision <= MYSQL_SHORT_TEXT;
    return (column->family == FAMILY_UUID && !column->native_type ? 36
            : is_short                                            ? column->precision
                                                                  : 0) *
           (long)MYSQL_CHARACTER_BYTES;
}

/* Only a column that may have over 255 bytes can leave the page. */
static struct room
room_of(const struct column_def *column)
{
    long bytes = varchar_bytes(column);
    if (bytes > 0)
        return (struct room){bytes > UINT8_MAX ? long_value.page : bytes + 1, bytes + 2};
    if (column->family == FAMILY_NUMERIC && column->precision > 0)
        bytes = column->precision / 2 + 2;
    else if (fixed_types[column->family] && column->family != FAMILY_BYTEA)
        bytes = sizeof(int64_t);
    return bytes > 0 ? (struct room){bytes, bytes} : long_value;
}

/* The last VARCHARs give way, and no more of them than must. */
bool
mysql_overflows_row(const struct table_def *table, const struct column_def *column)
{
    const struct room most = {7900, 65000};
    struct room used = {0};
    if (varchar_bytes(column) == 0)
        return false;
    for (size_t i = 0; i < table->column_count; i++) {
        used.page += room_of(&table->columns[i]).page;
        used.row += room_of(&table->columns[i]).row;
    }
    for (size_t i = table->column_count; i-- > 0;) {
        struct room own = room_of(&table->columns[i]);
        bool gives_way = varchar_bytes(&table->columns[i]) > 0 &&
                         ((used.page > most.page && own.page > long_value.page) ||
                          (used.row > most.row && own.page >= long_value.page));
        for (size_t at = 0; at < table->primary_count; at++)
            gives_way &= table->primary[at] != i;
        if (&table->columns[i] == column)
            return gives_way;
        used.page -= gives_way ? own.page - long_value.page : 0;
        used.row -= gives_way ? own.row - long_value.row : 0;
    }
    return false;
}

/* information_schema gives a type in lower case, and without its collation. */
static void
set_type(struct column_def *column, const char *spelled)
{
    char *type = wc_strdup(spelled);
    char *collation = strstr(type, " " CHARACTER_SET " ");
    if (collation)
        *collation = '\0';
    for (char *at = type; isalpha((unsigned char)*at); at++)
        *at = (char)tolower((unsigned char)*at);
    mysql_column_set_type(column, type);
    free(type);
}

static void
put_string(struct wc_bytes text, struct wc_buf *out)
{
    static const char escapes[256] = {
        [0] = '0', ['\\'] = '\\', ['\n'] = 'n', ['\r'] = 'r', [26] = 'Z'};
    put_quoted(text, '\'', escapes, out);
}

/* Without an exponent, MySQL would read it as a decimal. */
static void
put_real(double value, struct wc_buf *out)
{
    size_t start = out->len;
    wf_put_float8(out, value);
    if (!memchr(out->ptr + start, 'e', out->len - start))
        wc_buf_puts(out, "e0");
}

/* To do nothing, the key's first column is set to itself. */
static void
put_on_duplicate_key(const char *key, const char *column, struct wc_buf *out)
{
    int first = (int)strcspn(key, ",");
    if (column)
        wc_buf_printf(out, " ON DUPLICATE KEY UPDATE %s = VALUES(%s)", column, column);
    else
        wc_buf_printf(out, " ON DUPLICATE KEY UPDATE %.*s = %.*s", first, key, first, key);
}

/* A collation may ignore case and trailing spaces, so text is also compared exactly. */
static const char *
equality(const struct binding *binding, const struct bound_column *column, const struct cell *cell)
{
    (void)binding, (void)cell;
    enum type_family family = column->target->family;
    if (family == FAMILY_JSON)
        return "CAST(JSON_EXTRACT(@, '$') AS BINARY) = CAST(JSON_EXTRACT(?, '$') AS BINARY)";
    if (family == FAMILY_TEXT || family == FAMILY_VARCHAR)
        return "@ = ? AND CAST(CONVERT(@ USING utf8mb4) AS BINARY) = CAST(? AS BINARY)";
    return "@ = ?";
}

static const struct statement_syntax statements = {
    .insert = "INSERT INTO ",
    .update = "UPDATE ",
    .no_values = " VALUES ()",
    .no_table = " FROM DUAL",
    .is_null = "@ IS NULL",
    .sets_all_columns = true, /* else ON UPDATE would stamp a column that is not set */
    .equality = equality,
};

#ifdef WITH_MYSQL
#define DRIVER &mysql_driver
#else
#define DRIVER NULL
#endif

// clang-format off
#define SHARED_MEMBERS(collation) \
    .driver = DRIVER, \
    .ddl = &mysql_ddl, \
    .statements = &statements, \
    .replicas = &mysql_replicas, \
    .object_reader = &mysql_object_reader, \
    .check_access = mysql_check_access, \
    .has_binlog = true, \
    .name_characters = 64, \
    .ignores_case = true, \
    .reading_sql = {"SET TRANSACTION ISOLATION LEVEL REPEATABLE READ", \
                    "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY"}, \
    .put_name = put_in_backticks, \
    .put_type = put_type, \
    .set_type = set_type, \
    .store = mysql_store_value, \
    .put_string = put_string, \
    .put_real = put_real, \
    .folded_text = "IF(CONVERT(@ USING utf8mb4) COLLATE utf8mb4_bin REGEXP '[^ -~]', ''," \
                   " LOWER(RTRIM(CONVERT(@ USING utf8mb4) COLLATE utf8mb4_bin)))", \
    .index_columns_sql = "SELECT index_name, column_name FROM information_schema.statistics" \
                         " WHERE table_schema = DATABASE() AND table_name = $1" \
                         " ORDER BY index_name, seq_in_index", \
    .key_text_type = "VARCHAR(255) " collation, \
    .long_text_type = "LONGTEXT " collation, \
    .serial_key_type = "bigint AUTO_INCREMENT PRIMARY KEY", \
    .exact_collation = (collation), \
    .own_table_options = " ENGINE=InnoDB CHARSET=utf8mb4 COLLATE=utf8mb4_bin", \
    .dlq_tables_sql = STANDARD_DLQ_TABLES_SQL, \
    .put_on_conflict = put_on_duplicate_key
// clang-format on

/* Its collation serves MariaDB too, which may be given a script of this dialect. */
const struct dialect mysql_dialect = {
    .id = "mysql",
    .name = "MySQL",
    .schemes = {"mysql://", "mariadb://"},
    SHARED_MEMBERS(CHARACTER_SET
                   " /*!80017 COLLATE utf8mb4_0900_bin */ /*M! COLLATE utf8mb4_nopad_bin */"),
    /* DDL commits; without autocommit, the statements after it still wait for COMMIT. */
    .script_session =
        " SET NAMES utf8mb4, autocommit = 0, time_zone = '+00:00', foreign_key_checks = 0,"
        " sql_safe_updates = 0, sql_auto_is_null = 0, completion_type = 'NO_CHAIN',"
        " sql_mode = '" MYSQL_STRICT_MODE "';",
};

const struct dialect mariadb_dialect = {
    .id = "mariadb",
    .name = "MariaDB",
    SHARED_MEMBERS(CHARACTER_SET " COLLATE utf8mb4_nopad_bin"),
};
