/* Quoting, and the pieces of SQL that several engines share. */
#include "internal.h"

void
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

bool
has_any_byte(struct wc_bytes text, const char *set)
{
    for (size_t i = 0; i < text.len; i++)
        if (set[text.ptr[i]])
            return true;
    return false;
}

void
dialect_put_name(const struct dialect *dialect, const char *name, struct wc_buf *out)
{
    dialect->put_name(name, out);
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
    dialect->put_string(text, out);
}

void
put_in_double_quotes(const char *name, struct wc_buf *out)
{
    put_quoted(wc_bytes_of(name), '"', NULL, out);
}

void
put_in_backticks(const char *name, struct wc_buf *out)
{
    put_quoted(wc_bytes_of(name), '`', NULL, out);
}

void
put_on_conflict(const char *key, const char *column, struct wc_buf *out)
{
    if (column)
        wc_buf_printf(out, " ON CONFLICT (%s) DO UPDATE SET %s = excluded.%s", key, column, column);
    else
        wc_buf_printf(out, " ON CONFLICT (%s) DO NOTHING", key);
}
