/* One spelling for a value, whichever of two columns of different types holds it. */
#include <ctype.h>

#include "model/float_text.h"
#include "money.h"
#include "reading.h"
#include "value.h"

struct pair {
    const struct column_def *source;
    const struct column_def *target;
    bool of_target;
};

static bool
either_is(const struct pair *pair, enum type_family family)
{
    return pair->source->family == family || pair->target->family == family;
}

static bool
is_moment(enum type_family family)
{
    return family >= FAMILY_DATE && family <= FAMILY_INTERVAL;
}

static bool
is_json(const struct pair *pair)
{
    return pair->target->family == FAMILY_JSONB || column_is_native(pair->target, "json") ||
           column_is_native(pair->source, "json");
}

static bool
put_number(const struct pair *pair, struct wc_bytes text, struct wc_buf *out)
{
    struct decimal number;
    if (!decimal_parse(text, &number))
        return false;
    /* Versions print a float with different digits, and SQLite may make an integer of it. */
    enum type_family own = pair->of_target ? pair->target->family : pair->source->family;
    uint8_t shortest[32];
    if (family_is_float(own) || pair->source->family == FAMILY_FLOAT8) {
        size_t start = out->len;
        float_put_shortest(text, own == FAMILY_FLOAT4, out);
        text = (struct wc_bytes){shortest, out->len - start};
        memcpy(shortest, out->ptr + start, text.len);
        out->len = start;
    }
    if (!decimal_parse(text, &number))
        return false;
    decimal_put(&number, out);
    return true;
}

/* False where the text itself is the form. */
static bool
put_form(const struct pair *pair, struct wc_bytes text, struct wc_buf *out)
{
    enum type_family from = pair->source->family, to = pair->target->family;
    bool agree = value_types_agree(pair->source, pair->target);
    struct moment moment;
    struct json_traits traits;
    if (to == FAMILY_BYTEA && from != FAMILY_BYTEA) {
        if (!pair->of_target)
            put_as_bytea(from, pair->target, text, out);
        return !pair->of_target;
    }
    /* Only PostgreSQL keeps the sign of a zero. */
    bool keeps_sign = agree && !pair->source->native_type && !pair->target->native_type;
    if (family_is_float(from) && !(keeps_sign && wc_bytes_equal(text, wc_bytes_of("-0"))))
        return put_number(pair, text, out);
    if (agree && !pair->target->native_type)
        return false;
    if (!agree && spelling_counts(from, to) && !is_json(pair))
        return pair->of_target && pair->target->native_type &&
               put_as_printed(pair->target, to, text, out);
    if ((either_is(pair, FAMILY_BOOL) || (family_is_number(to) && from != to)) &&
        truth_of(text) >= 0) {
        wc_buf_putc(out, truth_of(text) ? '1' : '0');
        return true;
    }
    if (either_is(pair, FAMILY_CHAR)) {
        while (text.len > 0 && text.ptr[text.len - 1] == ' ')
            text.len--;
        wc_buf_put(out, text.ptr, text.len);
        return true;
    }
    if (family_is_number(to) || family_is_number(from))
        return put_number(pair, text, out);
    if (is_moment(to) && moment_parse(text, &moment) && !moment.off_utc) {
        moment_put(&moment, out);
        return true;
    }
    if (is_json(pair))
        return json_put_canonical(text, &traits, out);
    return false;
}

/* Arrays of numbers are compared by element; the punctuation stays as it is. */
static void
put_array(const struct pair *pair, struct wc_bytes text, struct wc_buf *out)
{
    struct column_def source = *pair->source, target = *pair->target;
    source.family = source.element.family;
    target.family = target.element.family;
    struct pair elements = {&source, &target, pair->of_target};
    while (text.len > 0) {
        struct wc_bytes token = {text.ptr, 0};
        while (token.len < text.len && !strchr("{},\"", text.ptr[token.len]))
            token.len++;
        token.len = WC_MAX(token.len, 1);
        if (!put_form(&elements, token, out))
            wc_buf_put(out, token.ptr, token.len);
        text = wc_bytes_after(text, token.len);
    }
}

static bool
has_lsns(const struct column_def *column)
{
    const char *type = column->family == FAMILY_ARRAY ? column->element.name : column->base.name;
    return type && strcmp(type, "pg_lsn") == 0;
}

/* From PostgreSQL 19 the digits after the slash have leading zeros. */
static void
put_lsns(struct wc_bytes text, struct wc_buf *out)
{
    bool leads = false;
    for (size_t i = 0; i < text.len; i++) {
        if (leads && text.ptr[i] == '0' && i + 1 < text.len && isxdigit(text.ptr[i + 1]))
            continue;
        leads = text.ptr[i] == '/';
        wc_buf_putc(out, (char)text.ptr[i]);
    }
}

void
dialect_put_comparable(const struct column_def *source, const struct column_def *target,
                       bool of_target, struct wc_bytes text, struct wc_buf *out)
{
    struct pair pair = {source, target, of_target};
    const struct column_def *own = of_target ? target : source;
    if (!of_target && put_converted(source, target, text, out))
        return;
    if (column_is_money(target) && (column_is_money(source) || column_holds_numbers(source)))
        money_put_comparable(own, text, out);
    else if (source->family == FAMILY_ARRAY && target->family == FAMILY_ARRAY &&
             family_is_number(source->element.family) && family_is_number(target->element.family))
        put_array(&pair, text, out);
    else if (put_form(&pair, text, out))
        return;
    else if (column_has_floats(source) && !family_is_float(source->family))
        float_text_shorten(source, text, out);
    else if (has_lsns(source))
        put_lsns(text, out);
    else
        wc_buf_put(out, text.ptr, text.len);
}
