#include "encoding.h"

#include <stdlib.h>
#include <strings.h>

/* How iconv differs from the server: it joins a letter and its accent, or widens two signs. */
enum quirk { EXACT, COMPOSES, WIDENS };

struct encoding {
    const char *name;
    const char *iconv_name;
    enum quirk quirk;
};

/* clang-format off */
static const struct encoding encodings[] = {
    {"UTF8", "UTF-8", EXACT}, {"SQL_ASCII", "UTF-8", EXACT},
    {"LATIN1", "ISO-8859-1", EXACT}, {"LATIN2", "ISO-8859-2", EXACT},
    {"LATIN3", "ISO-8859-3", EXACT}, {"LATIN4", "ISO-8859-4", EXACT},
    {"LATIN5", "ISO-8859-9", EXACT}, {"LATIN6", "ISO-8859-10", EXACT},
    {"LATIN7", "ISO-8859-13", EXACT}, {"LATIN8", "ISO-8859-14", EXACT},
    {"LATIN9", "ISO-8859-15", EXACT}, {"LATIN10", "ISO-8859-16", EXACT},
    {"ISO_8859_5", "ISO-8859-5", EXACT}, {"ISO_8859_6", "ISO-8859-6", EXACT},
    {"ISO_8859_7", "ISO-8859-7", EXACT}, {"ISO_8859_8", "ISO-8859-8", EXACT},
    {"KOI8R", "KOI8-R", EXACT}, {"KOI8U", "KOI8-U", EXACT},
    {"WIN866", "CP866", EXACT}, {"WIN874", "CP874", EXACT},
    {"WIN1250", "CP1250", EXACT}, {"WIN1251", "CP1251", EXACT}, {"WIN1252", "CP1252", EXACT},
    {"WIN1253", "CP1253", EXACT}, {"WIN1254", "CP1254", EXACT}, {"WIN1255", "CP1255", COMPOSES},
    {"WIN1256", "CP1256", EXACT}, {"WIN1257", "CP1257", EXACT}, {"WIN1258", "CP1258", COMPOSES},
    {"EUC_CN", "EUC-CN", EXACT}, {"EUC_JP", "EUC-JP-MS", EXACT},
    {"EUC_JIS_2004", "EUC-JISX0213", WIDENS}, {"EUC_KR", "EUC-KR", EXACT},
    {"EUC_TW", "EUC-TW", EXACT},
};
/* clang-format on */

static const struct encoding *const utf8 = &encodings[0];
static const struct encoding *const sql_ascii = &encodings[1];

static const struct encoding *
named(const char *name)
{
    for (size_t i = 0; i < ARRAY_LEN(encodings); i++)
        if (strcasecmp(encodings[i].name, name) == 0 ||
            strcasecmp(encodings[i].iconv_name, name) == 0)
            return &encodings[i];
    return NULL;
}

static bool
is_open(iconv_t handle)
{
    return (intptr_t)handle != -1;
}

enum wc_status
encoding_find(const char *database, const char *override, const struct encoding **out,
              struct wc_error *err)
{
    const struct encoding *encoding = named(database);
    if (!encoding)
        return wc_fail(err, WC_UNSUPPORTED,
                       "the database's encoding %s has no conversion to UTF-8; dump it into a "
                       "database with another encoding",
                       database);
    if (override && encoding != sql_ascii && named(override) != encoding)
        return wc_fail(err, WC_USAGE,
                       "--encoding is for SQL_ASCII databases, and this one is in %s; leave it out",
                       database);
    if (override && encoding == sql_ascii && named(override) != utf8)
        encoding = named(override);
    if (!encoding)
        return wc_fail(err, WC_USAGE,
                       "--encoding %s is not one of PostgreSQL's server encodings; name one such "
                       "as LATIN1 or WIN1252",
                       override);

    iconv_t handle = iconv_open("UTF-8", encoding->iconv_name);
    if (!is_open(handle))
        return wc_fail(err, WC_FAILED,
                       "this machine's iconv cannot convert %s; install the C library's gconv "
                       "modules",
                       encoding->iconv_name);
    iconv_close(handle);
    *out = encoding;
    return WC_OK;
}

void
converter_open(struct converter *converter, const struct encoding *encoding)
{
    *converter = (struct converter){
        encoding, encoding != utf8, iconv_open("UTF-8", encoding->iconv_name), {0}};
    if (!is_open(converter->iconv))
        abort(); /* encoding_find opened it, so memory has run out. */
}

void
converter_close(struct converter *converter)
{
    if (converter->encoding)
        iconv_close(converter->iconv);
    wc_buf_free(&converter->scratch);
}

/* iconv gives two characters of EUC_JIS_2004 their full-width forms, and the server does not. */
static void
narrow_signs(struct wc_buf *text)
{
    static const char *const signs[][2] = {{"\uFFE3", "\u203E"}, {"\uFFE5", "\u00A5"}};
    for (size_t i = 0; i < ARRAY_LEN(signs); i++) {
        struct wc_bytes wide = wc_bytes_of(signs[i][0]);
        struct wc_bytes narrow = wc_bytes_of(signs[i][1]);
        size_t kept = 0;
        for (size_t at = 0; at < text->len;) {
            if (text->len - at >= wide.len && memcmp(text->ptr + at, wide.ptr, wide.len) == 0) {
                memcpy(text->ptr + kept, narrow.ptr, narrow.len);
                kept += narrow.len;
                at += wide.len;
            } else {
                text->ptr[kept++] = text->ptr[at++];
            }
        }
        text->len = kept;
    }
}

/* Into scratch. Returns the first byte that is not text, or NULL. */
static const uint8_t *
convert(struct converter *converter, struct wc_bytes text)
{
    converter->scratch.len = 0;
    size_t room = text.len * 4;
    char *to = (char *)wc_buf_reserve(&converter->scratch, room);
    char *from = (char *)text.ptr;
    for (size_t left = text.len; left > 0;) {
        size_t step = converter->encoding->quirk == COMPOSES ? 1 : left;
        left -= step;
        size_t result = iconv(converter->iconv, &from, &step, &to, &room);
        iconv(converter->iconv, NULL, NULL, &to, &room);
        if (result == (size_t)-1)
            return (const uint8_t *)from;
    }
    wc_buf_end_at(&converter->scratch, (const uint8_t *)to);
    if (converter->encoding->quirk == WIDENS)
        narrow_signs(&converter->scratch);
    return NULL;
}

enum wc_status
converter_convert(struct converter *converter, struct wc_buf *buf, size_t start,
                  struct wc_error *err)
{
    const uint8_t *bad = convert(converter, wc_bytes_after(wc_buf_bytes(buf), start));
    if (bad && converter->encoding == sql_ascii)
        return wc_fail(err, WC_UNSUPPORTED,
                       "byte 0x%02x is not UTF-8, and a SQL_ASCII database does not say what it "
                       "is; name the text's real encoding, as with --encoding LATIN1",
                       *bad);
    if (bad)
        return wc_fail(err, WC_UNSUPPORTED, "byte 0x%02x starts no character of %s that UTF-8 has",
                       *bad, converter->encoding->name);
    buf->len = start;
    wc_buf_put(buf, converter->scratch.ptr, converter->scratch.len);
    return WC_OK;
}

bool
converter_accepts(struct converter *converter, struct wc_bytes bytes)
{
    return bytes.len == 0 || (!memchr(bytes.ptr, 0, bytes.len) && !convert(converter, bytes));
}

char *
converter_name(struct converter *converter, const char *name)
{
    bool converted = converter->needed && !convert(converter, wc_bytes_of(name));
    return wc_strdup(converted ? wc_buf_text(&converter->scratch) : name);
}

char *
converter_name_back(const struct converter *converter, const char *name)
{
    iconv_t back = iconv_open(converter->encoding->iconv_name, "UTF-8");
    if (!is_open(back))
        abort(); /* the other way was opened, so memory has run out */
    size_t left = strlen(name), room = 2 * left;
    char *raw = wc_alloc(room + 1), *from = (char *)name, *to = raw;
    /* Such a name did not convert in the first place. */
    if (iconv(back, &from, &left, &to, &room) == (size_t)-1)
        memcpy(raw, name, strlen(name) + 1);
    iconv_close(back);
    return raw;
}
