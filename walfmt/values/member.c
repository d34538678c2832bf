/* Prints and quotes the values inside arrays, composites and ranges. */
#include "decoder.h"

#include <strings.h>

enum {
    ANYWHERE = WF_QUOTE_IN_ARRAY | WF_QUOTE_IN_COMPOSITE | WF_QUOTE_IN_RANGE,
    IN_PARENTHESES = WF_QUOTE_IN_COMPOSITE | WF_QUOTE_IN_RANGE,
};

/* clang-format off */
static const uint8_t needs_quotes[256] = {
    [' '] = ANYWHERE, ['\t'] = ANYWHERE, ['\n'] = ANYWHERE, ['\r'] = ANYWHERE,
    ['\v'] = ANYWHERE, ['\f'] = ANYWHERE, ['"'] = ANYWHERE, ['\\'] = ANYWHERE,
    ['{'] = WF_QUOTE_IN_ARRAY, ['}'] = WF_QUOTE_IN_ARRAY,
    ['('] = IN_PARENTHESES, [')'] = IN_PARENTHESES,
    ['['] = WF_QUOTE_IN_RANGE, [']'] = WF_QUOTE_IN_RANGE,
};
/* clang-format on */

static bool
must_quote(struct wc_bytes text, struct wf_quoting quoting)
{
    for (size_t i = 0; i < text.len; i++)
        if (needs_quotes[text.ptr[i]] & quoting.needs_quotes ||
            text.ptr[i] == (uint8_t)quoting.delimiter)
            return true;
    return text.len == 0 || (quoting.needs_quotes == WF_QUOTE_IN_ARRAY && text.len == 4 &&
                             strncasecmp((const char *)text.ptr, "null", 4) == 0);
}

static size_t
quoted_length(struct wc_bytes text, char quote)
{
    size_t len = text.len + 2;
    for (size_t i = 0; i < text.len; i++)
        len += text.ptr[i] == (uint8_t)quote || text.ptr[i] == '\\';
    return len;
}

/* Quotes what out has from start on. It works backwards, so it needs no second buffer. */
static void
quote_tail(struct wc_buf *out, size_t start, size_t quoted_len, char quote, bool backslashes)
{
    size_t len = out->len - start;
    uint8_t *text = wc_buf_reserve(out, quoted_len - len) - len;
    size_t to = quoted_len;

    text[--to] = (uint8_t)quote;
    while (to > len + 1) {
        uint8_t c = text[--len];
        text[--to] = c;
        if (c == (uint8_t)quote || c == '\\')
            text[--to] = backslashes ? '\\' : c;
    }
    memmove(text + 1, text, len);
    text[0] = (uint8_t)quote;
    out->len = start + quoted_len;
}

void
wf_put_quoted(struct wc_buf *out, struct wc_bytes text, char quote, bool backslashes)
{
    size_t start = out->len;
    wc_buf_put(out, text.ptr, text.len);
    quote_tail(out, start, quoted_length(text, quote), quote, backslashes);
}

static enum wc_status
print_stored(struct wf_printer *printer, const struct wf_type *type, struct wf_datum member,
             struct wc_buf *out)
{
    if (member.form == WF_PLAIN)
        return wf_value_print(printer, type, member.bytes, out);
    if (member.form != WF_COMPRESSED)
        return wf_malformed(printer, type, "a TOAST pointer inside another value");

    struct wf_scratch *plain = wf_scratch_borrow(printer);
    enum wc_status status = wf_datum_expand(member.bytes, &plain->buf, printer->err);
    if (status == WC_OK)
        status = wf_value_print(printer, type, wc_buf_bytes(&plain->buf), out);
    wf_scratch_return(printer, plain);
    return status;
}

enum wc_status
wf_member_print(struct wf_printer *printer, const struct wf_type *type, struct wf_datum member,
                struct wf_quoting quoting, struct wc_buf *out)
{
    if (printer->depth >= WF_MAX_NESTING)
        return wf_too_deep(printer, type);

    size_t start = out->len;
    printer->depth++;
    enum wc_status status = print_stored(printer, type, member, out);
    printer->depth--;
    WC_TRY(status);
    return wf_member_quote(printer, type, start, quoting, out);
}

enum wc_status
wf_member_quote(struct wf_printer *printer, const struct wf_type *type, size_t start,
                struct wf_quoting quoting, struct wc_buf *out)
{
    struct wc_bytes text = wc_bytes_after(wc_buf_bytes(out), start);
    if (!must_quote(text, quoting))
        return WC_OK;
    size_t quoted_len = quoted_length(text, '"');
    WC_TRY(wf_check_length(printer, type, quoted_len));
    quote_tail(out, start, quoted_len, '"', quoting.backslashes);
    return WC_OK;
}
