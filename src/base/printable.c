#include "printable.h"

/* The length of the UTF-8 character at text; 0 if there is none. */
static size_t
character_len(const uint8_t *text)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    if (*text < 0x80)
        return 1;
    if (*text < 0xC0 || *text >= 0xF8)
        return 0;

    size_t len = 2U + (*text >= 0xE0) + (*text >= 0xF0);
    uint32_t code = *text & (0x7FU >> len);
    for (size_t i = 1; i < len; i++) {
        if ((text[i] & 0xC0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3FU);
    }
    bool surrogate = code >= 0xD800 && code <= 0xDFFF;
    return code >= least[len] && code <= 0x10FFFF && !surrogate ? len : 0;
}

size_t
printable_utf8_len(struct wc_bytes text)
{
    size_t at = 0;
    for (size_t len = 1; at < text.len && len > 0; at += len) {
        len = 1;
        if (text.len - at >= 8 && !(wc_load_u64(text.ptr + at) & UINT64_C(0x8080808080808080))) {
            len = 8;
        } else if (text.ptr[at] >= 0x80) {
            uint8_t character[4] = {0};
            memcpy(character, text.ptr + at, WC_MIN(text.len - at, sizeof character));
            len = character_len(character);
        }
    }
    return at;
}

static void
put_cleaned(struct wc_buf *out, const char *text, bool keep_controls)
{
    for (const uint8_t *at = (const uint8_t *)text; *at;) {
        size_t len = character_len(at);
        bool control = *at < ' ' || *at == 0x7F || (*at == 0xC2 && at[1] < 0xA0);
        if (len == 0)
            wc_buf_putc(out, '?');
        else if (control && !keep_controls)
            wc_buf_putc(out, ' ');
        else
            wc_buf_put(out, at, len);
        at += WC_MAX(len, 1);
    }
}

void
printable_put_utf8(struct wc_buf *out, const char *text)
{
    put_cleaned(out, text, true);
}

void
printable_put_line(struct wc_buf *out, const char *text)
{
    put_cleaned(out, text, false);
}
