/* The table of engines, and how each quotes. */
#include "dialect.h"

#define MYSQL_COLLATION                                                                            \
    "CHARACTER SET utf8mb4 /*!80017 COLLATE utf8mb4_0900_bin */ /*M! COLLATE utf8mb4_nopad_bin */"
#define MARIADB_COLLATION "CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin"

static const struct dialect dialects[] = {
    {ENGINE_POSTGRESQL, "PostgreSQL", .has_schemas = true, .transactional_ddl = true,
     .transactional_truncate = true, .key_text_type = "text", .long_text_type = "text"},
    {ENGINE_COCKROACHDB, "CockroachDB", .has_schemas = true, .key_text_type = "text",
     .long_text_type = "text"},
    {ENGINE_MYSQL, "MySQL", .key_text_type = "VARCHAR(255) " MYSQL_COLLATION,
     .long_text_type = "LONGTEXT " MYSQL_COLLATION, .exact_collation = MYSQL_COLLATION},
    {ENGINE_MARIADB, "MariaDB", .key_text_type = "VARCHAR(255) " MARIADB_COLLATION,
     .long_text_type = "LONGTEXT " MARIADB_COLLATION, .exact_collation = MARIADB_COLLATION},
    {ENGINE_SQLITE, "SQLite", .transactional_ddl = true, .one_writer = true,
     .key_text_type = "TEXT", .long_text_type = "TEXT"},
};

const struct dialect *
dialect_of(enum engine engine)
{
    return &dialects[engine];
}

bool
dialect_is_postgresql(const struct dialect *dialect)
{
    return dialect->engine == ENGINE_POSTGRESQL || dialect->engine == ENGINE_COCKROACHDB;
}

bool
dialect_is_mysql(const struct dialect *dialect)
{
    return dialect->engine == ENGINE_MYSQL || dialect->engine == ENGINE_MARIADB;
}

/* escapes gives the letter that follows a backslash in place of a byte; it may be NULL. */
static void
put_quoted(struct wc_bytes text, uint8_t quote, const char *escapes, struct wc_buf *out)
{
    uint8_t *at = wc_buf_reserve(out, text.len * 2 + 2);
    *at++ = quote;
    for (size_t i = 0; i < text.len; i++) {
        uint8_t byte = text.ptr[i];
        if (byte == quote) {
            *at++ = quote;
        } else if (escapes && escapes[byte]) {
            *at++ = '\\';
            byte = (uint8_t)escapes[byte];
        }
        *at++ = byte;
    }
    *at++ = quote;
    wc_buf_end_at(out, at);
}

static bool
has_any(struct wc_bytes text, const char *set)
{
    for (size_t i = 0; i < text.len; i++)
        if (set[text.ptr[i]])
            return true;
    return false;
}

/* Keeps a statement on one line, whatever the name. */
static void
put_unicode_name(const char *name, struct wc_buf *out)
{
    wc_buf_puts(out, "U&\"");
    for (; *name; name++) {
        if (strchr("\n\r\\\"", *name))
            wc_buf_printf(out, "\\%04X", (unsigned)*name);
        else
            wc_buf_putc(out, *name);
    }
    wc_buf_putc(out, '"');
}

void
dialect_put_name(const struct dialect *dialect, const char *name, struct wc_buf *out)
{
    if (dialect->engine == ENGINE_POSTGRESQL && strpbrk(name, "\n\r"))
        put_unicode_name(name, out);
    else
        /* SQLite takes an unknown name in double quotes for a string, but not in these. */
        put_quoted(wc_bytes_of(name), dialect_is_postgresql(dialect) ? '"' : '`', NULL, out);
}

void
dialect_put_table(const struct dialect *dialect, const char *schema, const char *name,
                  struct wc_buf *out)
{
    if (schema && dialect->has_schemas) {
        dialect_put_name(dialect, schema, out);
        wc_buf_putc(out, '.');
    }
    dialect_put_name(dialect, name, out);
}

void
dialect_put_string(const struct dialect *dialect, struct wc_bytes text, struct wc_buf *out)
{
    /* NUL is escaped so that the server refuses it, and no client ends the statement there. */
    static const char postgresql_escapes[256] = {
        [0] = '0', ['\\'] = '\\', ['\n'] = 'n', ['\r'] = 'r'};
    static const char mysql_escapes[256] = {
        [0] = '0', ['\\'] = '\\', ['\n'] = 'n', ['\r'] = 'r', [26] = 'Z'};
    static const char line_breakers[256] = {[0] = 1, ['\n'] = 1, ['\r'] = 1};

    if (dialect_is_mysql(dialect)) {
        put_quoted(text, '\'', mysql_escapes, out);
    } else if (dialect_is_postgresql(dialect) && has_any(text, postgresql_escapes)) {
        wc_buf_putc(out, 'E');
        put_quoted(text, '\'', postgresql_escapes, out);
    } else if (has_any(text, line_breakers)) {
        /* SQLite has no escapes, and its shell drops a carriage return at a line's end. */
        wc_buf_puts(out, "(CAST(X'");
        wc_buf_put_hex(out, text);
        wc_buf_puts(out, "' AS TEXT))");
    } else {
        put_quoted(text, '\'', NULL, out);
    }
}
