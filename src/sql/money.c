#include "money.h"

#include <ctype.h>

#include "reading.h"
#include "value.h"

enum { UNKNOWN_PLACES = -1, LEAST_GROUP_DIGITS = 3 };

/* Every locale prints all digits of the stored integer, and a minus or parentheses for its sign. */
static int64_t
units_of(struct wc_bytes text)
{
    uint64_t size = 0;
    bool negative = false;
    for (size_t i = 0; i < text.len; i++) {
        if (isdigit(text.ptr[i]))
            size = size * 10 + text.ptr[i] - '0';
        negative |= text.ptr[i] == '-' || text.ptr[i] == '(';
    }
    return (int64_t)(negative ? 0 - size : size);
}

/* Takes a run of digits, or a run of other characters, off the end. */
static struct wc_bytes
take_last(struct wc_bytes *text, bool digits)
{
    struct wc_bytes whole = *text;
    while (text->len > 0 && !isdigit(text->ptr[text->len - 1]) == !digits)
        text->len--;
    return wc_bytes_after(whole, text->len);
}

/* Some currencies have no decimal places and some have three, so 1,000 alone does not tell. */
static int
places_of(struct wc_bytes text)
{
    take_last(&text, false);
    struct wc_bytes last = take_last(&text, true), mark = take_last(&text, false);
    struct wc_bytes before = take_last(&text, true), earlier_mark = take_last(&text, false);
    if (before.len == 0)
        return 0;
    if (last.len < LEAST_GROUP_DIGITS)
        return (int)last.len;
    if (text.len > 0)
        return wc_bytes_equal(mark, earlier_mark) ? 0 : (int)last.len;
    return *before.ptr == '0' ? (int)last.len : UNKNOWN_PLACES;
}

/* out's digits are in room. */
static void
amount_of(struct wc_bytes text, int places, struct wc_buf *room, struct decimal *out)
{
    room->len = 0;
    wc_buf_put_int(room, units_of(text));
    wc_buf_printf(room, "e-%d", places);
    decimal_parse(wc_buf_bytes(room), out);
}

struct rewriting {
    const struct column_def *column;      /* that the text is from */
    const struct wf_money_format *format; /* to print in; NULL for plain numbers */
    struct wc_buf room;
};

static const char AMBIGUOUS[] = "may or may not have decimal places";

static bool
prints_alike(struct rewriting *it, struct wc_bytes text)
{
    it->room.len = 0;
    wf_put_money(&it->room, it->format, units_of(text));
    return wc_bytes_equal(wc_buf_bytes(&it->room), text);
}

/* Gives NULL, or why the amount cannot be printed. */
static const char *
rewrite_amount(struct rewriting *it, struct wc_bytes text, struct wc_buf *out)
{
    struct decimal amount;
    if (column_is_money(it->column)) {
        int places = !it->format              ? it->column->scale
                     : prints_alike(it, text) ? it->format->fraction_digits
                                              : places_of(text);
        if (places == UNKNOWN_PLACES)
            return AMBIGUOUS;
        amount_of(text, places, &it->room, &amount);
    } else if (!decimal_parse(text, &amount)) {
        return "does not exist";
    }
    if (!it->format) {
        decimal_put(&amount, out);
        return NULL;
    }
    int64_t units;
    amount.exponent += it->format->fraction_digits;
    if (!decimal_to_integer(&amount, &units))
        return amount.exponent < 0 ? ROUNDED : "is out of range";
    wf_put_money(out, it->format, units);
    return NULL;
}

/* An element that is no NULL starts with a quote, or with any other character than these. */
static const char *
rewrite_array(struct rewriting *it, struct wc_bytes text, struct wc_buf *out)
{
    struct wc_buf element = {0};
    const char *reason = NULL;
    for (bool in_braces = false; text.len > 0 && !reason;) {
        bool is_null = text.len > 4 && memcmp(text.ptr, "NULL", 4) == 0;
        in_braces |= *text.ptr == '{';
        if (!in_braces || is_null || strchr("{},", *text.ptr)) {
            size_t len = is_null ? 4 : 1;
            wc_buf_put(out, text.ptr, len);
            text = wc_bytes_after(text, len);
        } else if (array_take_element(&text, &element)) {
            wc_buf_putc(out, '"');
            reason = rewrite_amount(it, wc_buf_bytes(&element), out);
            wc_buf_printf(out, "\"%c", text.ptr[-1]);
        }
    }
    wc_buf_free(&element);
    return reason;
}

static const char *
rewrite(const struct column_def *column, const struct wf_money_format *format, struct wc_bytes text,
        struct wc_buf *out)
{
    struct rewriting it = {.column = column, .format = format};
    const char *reason =
        (column->family == FAMILY_ARRAY ? rewrite_array : rewrite_amount)(&it, text, out);
    wc_buf_free(&it.room);
    return reason;
}

enum wc_status
money_convert(const struct binding *binding, const struct bound_column *column,
              struct wc_bytes text, struct wc_buf *out, struct wc_error *err)
{
    out->len = 0;
    const char *reason = rewrite(column->source, &binding->money, text, out);
    if (!reason)
        return WC_OK;
    if (!column_is_money(column->source))
        return value_refuse(binding->dialect, column->target, text, reason, err);
    return wc_fail(
        err, WC_REJECTED,
        "column %s: the amount \"%.*s\" %s under the target's lc_monetary; " SAME_LOCALE_REMEDY,
        column->target->name, (int)WC_MIN(text.len, 60), (const char *)text.ptr, reason);
}

void
money_put_comparable(const struct column_def *column, struct wc_bytes text, struct wc_buf *out)
{
    if (rewrite(column, NULL, text, out))
        wc_buf_put(out, text.ptr, text.len);
}

void
money_put_literal(const struct dialect *dialect, struct wc_bytes text, struct wc_buf *out)
{
    /* The server shows this when it cannot read it as a value. */
    static const char failure[] = "'would change; give the target the lc_monetary of the source'";
    bool is_array = text.len > 0 && text.ptr[text.len - 1] == '}';
    int places = is_array ? UNKNOWN_PLACES : places_of(text);
    struct wc_buf room = {0}, spelled = {0};
    if (places == UNKNOWN_PLACES) {
        const char *type = is_array ? "money[]" : "money";
        dialect_put_string(dialect, text, &spelled);
        const char *it = wc_buf_text(&spelled);
        wc_buf_printf(out, "CAST(CASE WHEN %s::%s::text = %s THEN %s ELSE %s END AS %s)", it, type,
                      it, it, failure, type);
    } else {
        struct decimal amount;
        amount_of(text, places, &room, &amount);
        decimal_put(&amount, &spelled);
        const char *it = wc_buf_text(&spelled);
        if (amount.exponent >= 0)
            wc_buf_printf(out, "'%s'::numeric::money", it);
        else
            wc_buf_printf(out,
                          "CAST(CASE WHEN (%s)::money::numeric = %s THEN '%s' ELSE %s END AS "
                          "numeric)::money",
                          it, it, it, failure);
    }
    wc_buf_free(&room);
    wc_buf_free(&spelled);
}
