/* Writes strings and bytes as Debezium's Java libraries do. */
#include "debezium.h"
#include "walfmt/base64.h"
#include "walfmt/json.h"

enum { FIRST_OF_FOUR_BYTES = 0xF0, FIRST_SURROGATE = 0xD800, SECOND_SURROGATE = 0xDC00 };

/* Takes a character, and gives its one or two units of UTF-16. */
static size_t
take_units(struct wc_bytes *text, uint32_t units[2])
{
    uint32_t code = text->ptr[0];
    size_t len = WC_MIN(code < 0xC0 ? 1U : code < 0xE0 ? 2U : code < 0xF0 ? 3U : 4U, text->len);
    code &= len > 1 ? 0xFFU >> (len + 1) : 0xFFU;
    for (size_t i = 1; i < len; i++)
        code = code << 6 | (text->ptr[i] & 0x3F);
    *text = wc_bytes_after(*text, len);
    units[0] = code <= UINT16_MAX ? code : FIRST_SURROGATE + ((code - 0x10000) >> 10);
    units[1] = SECOND_SURROGATE + (code & 0x3FF);
    return code <= UINT16_MAX ? 1 : 2;
}

static void
put_unit(struct wc_buf *out, uint32_t unit)
{
    PUT_LITERAL(out, "\\u");
    for (int shift = 12; shift >= 0; shift -= 4)
        wc_buf_putc(out, "0123456789ABCDEF"[unit >> shift & 0xF]);
}

/* Jackson's hexadecimal digits are capitals, and it escapes the bytes from `least` on. */
static void
put_escaping(struct wc_buf *out, struct wc_bytes text, unsigned least)
{
    static const char specials[] = "\"\\\b\f\n\r\t";
    wc_buf_putc(out, '"');
    while (text.len > 0) {
        uint8_t c = text.ptr[0];
        const char *special = c == '\\' || c <= '"' ? memchr(specials, c, sizeof specials - 1) : 0;
        if (!special && (c < ' ' || c >= least)) {
            uint32_t units[2];
            for (size_t i = 0, count = take_units(&text, units); i < count; i++)
                put_unit(out, units[i]);
            continue;
        }
        if (special)
            wc_buf_putc(out, '\\');
        wc_buf_putc(out, (char)(special ? "\"\\bfnrt"[special - specials] : c));
        text = wc_bytes_after(text, 1);
    }
    wc_buf_putc(out, '"');
}

/* Whether a byte is a control character, or may start a character of four. */
static inline bool
may_be_escaped_unlike_postgresql(struct wc_bytes text)
{
    const uint64_t ones = UINT64_MAX / 0xFF;
    size_t at = 0;
    for (; at + sizeof(uint64_t) <= text.len; at += sizeof(uint64_t)) {
        uint64_t word = wc_load_u64(text.ptr + at);
        uint64_t controls = (word - ones * ' ') & ~word;
        if ((controls | (word & word << 1 & word << 2 & word << 3)) & ones * 0x80)
            return true;
    }
    for (; at < text.len; at++)
        if (text.ptr[at] < ' ' || text.ptr[at] >= FIRST_OF_FOUR_BYTES)
            return true;
    return false;
}

void
debezium_put_string(struct wc_buf *out, struct wc_bytes text, bool is_utf8)
{
    if (WC_UNLIKELY(may_be_escaped_unlike_postgresql(text)))
        put_escaping(out, text, is_utf8 ? FIRST_OF_FOUR_BYTES : UINT8_MAX + 1);
    else
        wf_json_put_string(out, text);
}

void
debezium_put_ascii_string(struct wc_buf *out, struct wc_bytes utf8)
{
    put_escaping(out, utf8, 0x80);
}

void
debezium_put_bytes(struct wc_buf *out, struct wc_bytes bytes)
{
    wc_buf_putc(out, '"');
    wf_put_base64(out, bytes);
    wc_buf_putc(out, '"');
}

bool
convert_string(const struct converting *converting, struct wc_bytes text)
{
    debezium_put_string(converting->out, text, converting->is_utf8);
    return true;
}

bool
convert_unknown(const struct converting *converting, struct wc_bytes text)
{
    debezium_put_bytes(converting->out, text);
    return true;
}

uint32_t
debezium_java_hash(struct wc_bytes text)
{
    uint32_t hash = 0;
    for (uint32_t units[2]; text.len > 0;)
        for (size_t i = 0, count = take_units(&text, units); i < count; i++)
            hash = hash * 31 + units[i];
    return hash;
}
