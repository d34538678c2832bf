#include "hex.h"

bool
hex_decode(const char *text, struct wc_buf *out)
{
    static const char digits[] = "0123456789abcdef";
    size_t len = strspn(text, digits);
    if (text[len] || len % 2)
        return false;
    for (; *text; text += 2)
        wc_buf_putc(out, (char)((strchr(digits, text[0]) - digits) << 4 |
                                (strchr(digits, text[1]) - digits)));
    return true;
}
