/*
 * xml is stored as text. Its declaration prints without the encoding, and not at all if it then
 * says only version 1.0.
 */
#include "decoder.h"

struct declaration {
    struct wc_bytes version;
    struct wc_bytes standalone; /* empty when it is not given */
};

static bool
equals(struct wc_bytes bytes, const char *text)
{
    return bytes.len == strlen(text) && memcmp(bytes.ptr, text, bytes.len) == 0;
}

static bool
take_word(struct wc_bytes *rest, const char *word)
{
    size_t len = strlen(word);
    return rest->len >= len && memcmp(rest->ptr, word, len) == 0 && wf_take(rest, len);
}

/* True if there was any. */
static bool
take_space(struct wc_bytes *rest)
{
    size_t before = rest->len;
    while (rest->len > 0 && rest->ptr[0] != 0 && strchr(" \t\r\n", rest->ptr[0]))
        *rest = wc_bytes_after(*rest, 1);
    return rest->len < before;
}

/* Takes space and name="value". If that is not what comes next, changes nothing. */
static bool
take_attribute(struct wc_bytes *text, const char *name, struct wc_bytes *value)
{
    struct wc_bytes rest = *text;
    if (!take_space(&rest) || !take_word(&rest, name))
        return false;
    take_space(&rest);
    if (!take_word(&rest, "="))
        return false;
    take_space(&rest);

    const uint8_t *quote = wf_take(&rest, 1);
    if (!quote || (*quote != '"' && *quote != '\''))
        return false;
    const uint8_t *end = memchr(rest.ptr, *quote, rest.len);
    if (!end)
        return false;
    *value = (struct wc_bytes){rest.ptr, (size_t)(end - rest.ptr)};
    *text = wc_bytes_after(rest, value->len + 1);
    return true;
}

/* If text does not start with a sound declaration, changes nothing. */
static bool
take_declaration(struct wc_bytes *text, struct declaration *out)
{
    struct wc_bytes rest = *text;
    struct wc_bytes encoding;
    *out = (struct declaration){0};
    if (!take_word(&rest, "<?xml") || !take_attribute(&rest, "version", &out->version))
        return false;
    take_attribute(&rest, "encoding", &encoding);
    if (take_attribute(&rest, "standalone", &out->standalone) && !equals(out->standalone, "yes") &&
        !equals(out->standalone, "no"))
        return false;
    take_space(&rest);
    if (!take_word(&rest, "?>"))
        return false;

    for (const uint8_t *at = text->ptr; at < rest.ptr; at++)
        if (*at >= 0x80)
            return false;
    *text = rest;
    return true;
}

WF_PRINT_FN(print_xml)
{
    struct declaration declaration;
    if (take_declaration(&value, &declaration) &&
        (!equals(declaration.version, "1.0") || declaration.standalone.len > 0)) {
        wc_buf_puts(out, "<?xml version=\"");
        wc_buf_put(out, declaration.version.ptr, declaration.version.len);
        if (declaration.standalone.len > 0) {
            wc_buf_puts(out, "\" standalone=\"");
            wc_buf_put(out, declaration.standalone.ptr, declaration.standalone.len);
        }
        wc_buf_puts(out, "\"?>");
    } else {
        /* The server drops a leading newline even where no declaration came before. */
        take_word(&value, "\n");
    }
    wc_buf_put(out, value.ptr, value.len);
    return WC_OK;
}

const struct wf_decoder wf_xml_decoders[] = {
    {"xml_out", print_xml, -1, WF_TEXT_ANY, false},
    {0},
};
