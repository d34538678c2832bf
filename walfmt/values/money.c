/*
 * Money is an i64 of the smallest unit, printed by the server's lc_monetary. That locale may not be
 * installed here, so its format is learnt from two amounts that the server has printed.
 */
#include "decoder.h"

#define DIGITS "0123456789"

void
wf_put_money(struct wc_buf *out, const struct wf_money_format *format, int64_t amount)
{
    uint8_t digits[WF_MAX_INT_TEXT];
    size_t count = (size_t)(wf_write_uint(digits, wf_magnitude(amount)) - digits);
    size_t fraction = format->fraction_digits;

    wc_buf_puts(out, format->prefix[amount < 0]);
    for (size_t left = WC_MAX(count, fraction + 1); left-- > 0;) {
        wc_buf_putc(out, (char)(left < count ? digits[count - 1 - left] : '0'));
        if (left == fraction && fraction > 0)
            wc_buf_puts(out, format->decimal_point);
        else if (left > fraction && (left - fraction) % format->group_digits == 0)
            wc_buf_puts(out, format->group_separator);
    }
    wc_buf_puts(out, format->suffix[amount < 0]);
}

/* Copies what *text has before its next digit, and moves it there. False if that does not fit. */
static bool
take_symbol(const char **text, char *out, size_t size)
{
    size_t len = strcspn(*text, DIGITS);
    if (len >= size)
        return false;
    memcpy(out, *text, len);
    out[len] = 0;
    *text += len;
    return true;
}

static uint8_t
take_digits(const char **text)
{
    size_t len = strspn(*text, DIGITS);
    *text += len;
    return (uint8_t)len;
}

/* The sample is long enough that its first separator is between groups, whatever the locale. */
static bool
learn_sample(const char *text, bool negative, struct wf_money_format *format)
{
    if (!take_symbol(&text, format->prefix[negative], sizeof format->prefix[0]) ||
        take_digits(&text) == 0 ||
        !take_symbol(&text, format->group_separator, sizeof format->group_separator))
        return false;
    format->group_digits = take_digits(&text);

    while (strpbrk(text, DIGITS)) {
        if (!take_symbol(&text, format->decimal_point, sizeof format->decimal_point))
            return false;
        format->fraction_digits = take_digits(&text);
    }
    if (format->fraction_digits == format->group_digits &&
        strcmp(format->decimal_point, format->group_separator) == 0)
        format->fraction_digits = 0;
    return format->group_digits > 0 &&
           take_symbol(&text, format->suffix[negative], sizeof format->suffix[0]);
}

static bool
prints_as(const struct wf_money_format *format, int64_t amount, const char *expected)
{
    struct wc_buf text = {0};
    wf_put_money(&text, format, amount);
    bool same = strcmp(wc_buf_text(&text), expected) == 0;
    wc_buf_free(&text);
    return same;
}

bool
wf_money_format_learn(const char *positive, const char *negative, struct wf_money_format *out)
{
    struct wf_money_format format = {0};
    if (!learn_sample(positive, false, &format) || !learn_sample(negative, true, &format) ||
        !prints_as(&format, WF_MONEY_SAMPLE, positive) ||
        !prints_as(&format, -WF_MONEY_SAMPLE, negative))
        return false;
    *out = format;
    return true;
}

WF_PRINT_FN(print_money)
{
    if (!printer->money || printer->money->group_digits == 0)
        return wc_fail(printer->err, WC_UNSUPPORTED, "the server's format for money is not known");
    wf_put_money(out, printer->money, (int64_t)wc_load_u64(value.ptr));
    return WC_OK;
}

const struct wf_decoder wf_money_decoders[] = {
    {"cash_out", print_money, 8, WF_TEXT_ANY, false},
    {0},
};
