#include "charset.h"

#include <stdlib.h>
#include <uthash.h>

#include "base/printable.h"
#include "base/text.h"
#include "remedies.h"

struct long_character {
    uint32_t code;
    struct character character;
    UT_hash_handle hh;
};

static size_t
double_byte_len(const uint8_t *two)
{
    return two[0] > 0x80 ? 2 : 1;
}

static size_t
gb18030_len(const uint8_t *two)
{
    return two[0] <= 0x80 ? 1 : two[1] >= '0' && two[1] <= '9' ? 4 : 2;
}

static size_t
shift_jis_len(const uint8_t *two)
{
    return (two[0] > 0x80 && two[0] < 0xA0) || two[0] >= 0xE0 ? 2 : 1;
}

static size_t
euc_jp_len(const uint8_t *two)
{
    return two[0] == 0x8F ? 3 : double_byte_len(two);
}

static size_t
utf16_len(const uint8_t *two)
{
    return (two[0] & 0xFC) == 0xD8 ? 4 : 2;
}

static size_t
utf16le_len(const uint8_t *two)
{
    return utf16_len(two + 1);
}

static const struct {
    const char *name;
    size_t (*character_len)(const uint8_t *two);
} varying[] = {
    {"big5", double_byte_len},   {"euckr", double_byte_len}, {"gbk", double_byte_len},
    {"gb2312", double_byte_len}, {"gb18030", gb18030_len},   {"sjis", shift_jis_len},
    {"cp932", shift_jis_len},    {"ujis", euc_jp_len},       {"eucjpms", euc_jp_len},
    {"utf16", utf16_len},        {"utf16le", utf16le_len},
};

static struct charset *
named(struct charsets *charsets, const char *name, uint32_t max_len)
{
    for (struct charset *each = charsets->first; each; each = each->next)
        if (strcmp(each->name, name) == 0)
            return each;

    struct charset *charset = wc_alloc(sizeof *charset);
    charset->name = wc_strdup(name);
    charset->kind = strcmp(name, "binary") == 0 ? CHARSET_BINARY
                    : has_prefix(name, "utf8")  ? CHARSET_UTF8
                                                : CHARSET_OTHER;
    charset->max_len = WC_MIN(WC_MAX(max_len, 1), 4);
    for (size_t i = 0; i < ARRAY_LEN(varying); i++)
        if (strcmp(varying[i].name, name) == 0)
            charset->character_len = varying[i].character_len;
    charset->all = charsets;
    charset->next = charsets->first;
    return charsets->first = charset;
}

void
charsets_add(struct charsets *charsets, uint16_t collation, const char *name, uint32_t max_len)
{
    if (collation >= charsets->collation_count) {
        size_t count = 2 * (size_t)collation + 1;
        charsets->of_collation =
            wc_realloc(charsets->of_collation, count * sizeof(struct charset *));
        while (charsets->collation_count < count)
            charsets->of_collation[charsets->collation_count++] = NULL;
    }
    charsets->of_collation[collation] = named(charsets, name, max_len);
}

struct charset *
charsets_find(const struct charsets *charsets, uint64_t collation)
{
    return collation < charsets->collation_count ? charsets->of_collation[collation] : NULL;
}

struct charset *
charsets_find_named(const struct charsets *charsets, const char *name)
{
    /* Older servers call it utf8. */
    struct charset *charset = charsets->first;
    while (charset && strcmp(strcmp(charset->name, "utf8") ? charset->name : "utf8mb3", name) != 0)
        charset = charset->next;
    return charset;
}

void
charsets_free(struct charsets *charsets)
{
    for (struct charset *charset; (charset = charsets->first);) {
        struct long_character *each = charset->longer;
        HASH_CLEAR(hh, charset->longer);
        for (struct long_character *next; each; each = next) {
            next = each->hh.next;
            free(each);
        }
        charsets->first = charset->next;
        free(charset->name);
        free(charset);
    }
    free(charsets->of_collation);
}

static enum wc_status
not_text(const char *charset, struct wc_error *err)
{
    return wc_fail(err, WC_UNSUPPORTED,
                   "it holds bytes that are not Unicode text in %s; correct the value, or give "
                   "the column a binary type, and " COPY_REMEDY,
                   charset);
}

enum wc_status
charset_check_utf8(struct wc_bytes text, struct wc_error *err)
{
    return printable_is_utf8(text) ? WC_OK : not_text("UTF-8", err);
}

static struct character *
entry_for(struct charset *charset, struct wc_bytes bytes)
{
    if (bytes.len == 1)
        return &charset->bytes[bytes.ptr[0]];
    uint32_t code = 0;
    memcpy(&code, bytes.ptr, bytes.len);
    struct long_character *found;
    HASH_FIND(hh, charset->longer, &code, sizeof code, found);
    if (!found) {
        found = wc_alloc(sizeof *found);
        found->code = code;
        HASH_ADD(hh, charset->longer, code, sizeof code, found);
    }
    return &found->character;
}

static enum wc_status
learn(struct charset *charset, struct wc_bytes bytes, struct character *out, struct wc_error *err)
{
    struct wc_buf answer = {0};
    enum wc_status status =
        charset->all->ask(charset->all->context, charset->name, bytes, &answer, err);
    if (status == WC_OK && (answer.len == 0 || answer.len > sizeof out->utf8 ||
                            !printable_is_utf8(wc_buf_bytes(&answer))))
        status = not_text(charset->name, err);
    if (status == WC_OK) {
        out->len = (uint8_t)answer.len;
        memcpy(out->utf8, answer.ptr, answer.len);
    }
    wc_buf_free(&answer);
    return status;
}

enum wc_status
charset_convert(struct charset *charset, struct wc_bytes text, struct wc_buf *out,
                struct wc_error *err)
{
    if (charset->kind != CHARSET_OTHER) {
        wc_buf_put(out, text.ptr, text.len);
        return charset_check_utf8(text, err);
    }
    while (text.len > 0) {
        size_t len = charset->max_len;
        if (charset->character_len)
            len = charset->character_len((uint8_t[]){text.ptr[0], text.ptr[text.len > 1]});
        if (len > text.len)
            return not_text(charset->name, err);
        struct wc_bytes bytes = {text.ptr, len};
        struct character *character = entry_for(charset, bytes);
        if (WC_UNLIKELY(character->len == 0))
            WC_TRY(learn(charset, bytes, character, err));
        memcpy(wc_buf_reserve(out, sizeof character->utf8), character->utf8,
               sizeof character->utf8);
        out->len += character->len;
        text = wc_bytes_after(text, len);
    }
    return WC_OK;
}
