/*
 * The isn extension. Each of its types is a u64: the 13 digits of an EAN as a number, times two,
 * plus one if it is marked as invalid.
 */
#include "decoder.h"
#include "isn_ranges.h"

enum { CHECK_DIGIT = WF_ISN_DIGITS - 1, AFTER_PREFIX = 3 };

struct number {
    char digits[WF_ISN_DIGITS + 1];
    unsigned hyphens;
    bool invalid;
};

static bool
parse_number(struct wc_bytes value, struct number *out)
{
    uint64_t stored = wc_load_u64(value.ptr);
    uint64_t rest = stored >> 1;
    if (rest >= wf_powers_of_ten[WF_ISN_DIGITS])
        return false;

    *out = (struct number){.invalid = stored & 1};
    for (size_t i = WF_ISN_DIGITS; i-- > 0; rest /= 10)
        out->digits[i] = (char)('0' + rest % 10);
    out->hyphens = wf_isn_hyphens(out->digits);
    return true;
}

static void
put_number(struct wc_buf *out, const struct number *number, size_t first)
{
    for (size_t i = first; number->digits[i]; i++) {
        if (i > first && number->hyphens >> i & 1)
            wc_buf_putc(out, '-');
        wc_buf_putc(out, number->digits[i]);
    }
    if (number->invalid)
        wc_buf_putc(out, '!');
}

/* The short forms of ISBN and ISSN have a check digit of their own, modulo 11. */
static char
short_check_digit(const char *digits, size_t count)
{
    size_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += (count + 1 - i) * (size_t)(digits[i] - '0');
    return "0X987654321"[sum % 11];
}

static bool
has_prefix(const struct number *number, const char *prefix)
{
    return strncmp(number->digits, prefix, strlen(prefix)) == 0;
}

/* Rewrites a number in its short form, if it has one, and returns where that starts. */
static size_t
shorten(struct number *number)
{
    char *body = number->digits + AFTER_PREFIX;
    if (has_prefix(number, "978")) {
        number->digits[CHECK_DIGIT] = short_check_digit(body, 9);
        return AFTER_PREFIX;
    }
    if (has_prefix(number, "9790")) {
        body[0] = 'M';
        return AFTER_PREFIX;
    }

    /* The server leaves the mark of an invalid number off an ISSN and a UPC. */
    if (has_prefix(number, "977")) {
        body[7] = short_check_digit(body, 7);
        body[8] = 0;
        number->hyphens = 1U << (AFTER_PREFIX + 4);
        number->invalid = false;
        return AFTER_PREFIX;
    }
    if (has_prefix(number, "0")) {
        number->hyphens = 0;
        number->invalid = false;
        return 1;
    }
    return 0;
}

/* ean13, isbn13, ismn13 and issn13. */
WF_PRINT_FN(print_long)
{
    struct number number;
    if (!parse_number(value, &number))
        return wf_malformed(printer, type, "more than 13 digits");
    put_number(out, &number, 0);
    return WC_OK;
}

/* isbn, ismn, issn and upc. The prefix decides the form, whatever the type. */
WF_PRINT_FN(print_short)
{
    struct number number;
    if (!parse_number(value, &number))
        return wf_malformed(printer, type, "more than 13 digits");
    size_t first = shorten(&number);
    put_number(out, &number, first);
    return WC_OK;
}

const struct wf_decoder wf_isn_decoders[] = {
    {"ean13_out", print_long, 8, WF_TEXT_ANY, false},
    {"isn_out", print_short, 8, WF_TEXT_ANY, false},
    {0},
};
