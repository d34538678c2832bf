#include "topic.h"

#include <stdlib.h>

/* The quote that opens the name which topic ends with; NULL if that is not quoted. */
static const char *
find_opening(const char *topic, const char *end)
{
    const char *opening = NULL;
    bool inside = false;
    for (const char *at = topic; at < end; at++) {
        if (!inside && *at == '.')
            opening = NULL;
        if (!inside && *at == '"' && (at == topic || at[-1] == '.'))
            opening = at;
        inside ^= opening && *at == '"';
    }
    return inside || end == topic || end[-1] != '"' ? NULL : opening;
}

const char *
topic_table(const char *topic, struct wc_buf *room)
{
    const char *end = topic + strlen(topic);
    const char *opening = find_opening(topic, end);
    if (!opening) {
        const char *dot = strrchr(topic, '.');
        return dot ? dot + 1 : topic;
    }
    room->len = 0;
    for (const char *at = opening + 1; at < end - 1; at += 1 + (*at == '"'))
        wc_buf_putc(room, *at);
    return wc_buf_text(room);
}

/* The length of the escape that text starts with, or 0. */
static size_t
read_escape(const char *text, uint32_t *code)
{
    enum { LAST_CODE = 0x10FFFF };
    if (text[0] != '_' || text[1] != 'u')
        return 0;
    size_t digits = strspn(text + 2, "0123456789abcdefABCDEF");
    if (digits < 2 || digits > 8 || text[2 + digits] != '_')
        return 0;
    *code = (uint32_t)strtoul(text + 2, NULL, 16);
    return *code > 0 && *code <= LAST_CODE ? digits + 3 : 0;
}

static size_t
put_utf8(uint32_t code, char *out)
{
    static const uint8_t leads[] = {0, 0xC0, 0xE0, 0xF0};
    size_t more = (size_t)(code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    for (size_t i = more; i > 0; i--, code >>= 6)
        out[i] = (char)(0x80 | (code & 0x3F));
    out[0] = (char)(leads[more] | code);
    return more + 1;
}

void
topic_unescape(const char *topic, char out[TOPIC_SIZE])
{
    enum { LONGEST_CHARACTER = 4 };
    size_t len = 0;
    while (*topic && len + LONGEST_CHARACTER < TOPIC_SIZE) {
        uint32_t code;
        size_t escape = read_escape(topic, &code);
        if (escape > 0)
            len += put_utf8(code, out + len);
        else
            out[len++] = *topic;
        topic += escape > 0 ? escape : 1;
    }
    out[len] = 0;
}
