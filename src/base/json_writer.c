#include "json_writer.h"

#include <math.h>

#include "position.h"
#include "printable.h"
#include "walfmt/json.h"

enum { INDENT = 4 };

void
json_key(struct wc_buf *out, const char *key)
{
    if (out->len > 0 && !strchr("{[\n", out->ptr[out->len - 1]))
        wc_buf_putc(out, ',');
    if (key) {
        wf_json_put_string(out, wc_bytes_of(key));
        wc_buf_putc(out, ':');
    }
}

void
json_open(struct wc_buf *out, const char *key, char bracket)
{
    json_key(out, key);
    wc_buf_putc(out, bracket);
}

void
json_close(struct wc_buf *out, char bracket)
{
    wc_buf_putc(out, bracket);
}

void
json_bytes(struct wc_buf *out, const char *key, struct wc_bytes bytes)
{
    json_key(out, key);
    wf_json_put_string(out, bytes);
}

void
json_string(struct wc_buf *out, const char *key, const char *text)
{
    struct wc_buf valid = {0};
    wc_buf_reserve(&valid, strlen(text));
    printable_put_utf8(&valid, text);
    json_bytes(out, key, wc_buf_bytes(&valid));
    wc_buf_free(&valid);
}

void
json_null(struct wc_buf *out, const char *key)
{
    json_key(out, key);
    wc_buf_puts(out, "null");
}

void
json_bool(struct wc_buf *out, const char *key, bool value)
{
    json_key(out, key);
    wc_buf_puts(out, value ? "true" : "false");
}

void
json_integer(struct wc_buf *out, const char *key, int64_t number)
{
    json_key(out, key);
    wc_buf_put_int(out, number);
}

void
json_text(struct wc_buf *out, const char *key, const char *text)
{
    if (text && *text)
        json_string(out, key, text);
    else
        json_null(out, key);
}

void
json_lsn(struct wc_buf *out, const char *key, uint64_t lsn)
{
    json_text(out, key, lsn ? lsn_name(lsn).text : NULL);
}

void
json_count(struct wc_buf *out, const char *key, int64_t number)
{
    if (number < 0)
        json_null(out, key);
    else
        json_integer(out, key, number);
}

void
json_number(struct wc_buf *out, const char *key, double number)
{
    if (!isfinite(number)) {
        json_null(out, key);
        return;
    }
    json_key(out, key);
    wc_buf_printf(out, "%.*f", number == floor(number) ? 0 : 3, number);
}

void
json_put_indented(struct wc_buf *out, struct wc_bytes document)
{
    int depth = 0;
    bool in_string = false;
    for (size_t at = 0; at < document.len; at++) {
        char byte = (char)document.ptr[at];
        if (!in_string && (byte == '}' || byte == ']'))
            wc_buf_printf(out, "\n%*s", --depth * INDENT, "");
        wc_buf_putc(out, byte);
        if (byte == '\\')
            wc_buf_putc(out, (char)document.ptr[++at]);
        else if (byte == '"')
            in_string = !in_string;
        else if (!in_string && byte == ':')
            wc_buf_putc(out, ' ');
        else if (!in_string && strchr("{[,", byte))
            wc_buf_printf(out, "\n%*s", (depth += byte != ',') * INDENT, "");
    }
    wc_buf_putc(out, '\n');
}
