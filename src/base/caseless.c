#include "caseless.h"

#include <locale.h>
#include <pthread.h>
#include <wctype.h>

#include "walfmt/crc.h"

/* The process keeps the locale "C", which knows only ASCII. NULL where the C library has none. */
static locale_t unicode;

static void
open_locale(void)
{
    unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
}

static bool
continues(uint8_t byte)
{
    return (byte & 0xC0) == 0x80;
}

/* Takes a character of up to three bytes, as MySQL's names have, or else one byte. */
static uint32_t
take_lower(const char **text)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const uint8_t *at = (const uint8_t *)*text;
    size_t len = (at[0] & 0xE0) == 0xC0 && continues(at[1])                       ? 2
                 : (at[0] & 0xF0) == 0xE0 && continues(at[1]) && continues(at[2]) ? 3
                                                                                  : 1;
    *text += len;
    if (len == 1)
        return at[0] >= 'A' && at[0] <= 'Z' ? at[0] | 0x20U : at[0];
    uint32_t code = at[0] & (len == 2 ? 0x1FU : 0x0FU);
    for (size_t i = 1; i < len; i++)
        code = code << 6 | (at[i] & 0x3FU);
    pthread_once(&once, open_locale);
    return unicode ? towlower_l(code, unicode) : code;
}

bool
caseless_equal(const char *a, const char *b)
{
    while (*a && *b)
        if (take_lower(&a) != take_lower(&b))
            return false;
    return *a == *b;
}

uint32_t
caseless_digest(const char *name)
{
    uint32_t crc = 0;
    while (*name) {
        uint32_t code = take_lower(&name);
        const uint8_t bytes[] = {(uint8_t)code, (uint8_t)(code >> 8)};
        crc = wf_crc(crc, (struct wc_bytes){bytes, sizeof bytes});
    }
    return crc;
}
