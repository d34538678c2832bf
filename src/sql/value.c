/* Checks a value against a column by the column's family, which is one of PostgreSQL's. */
#include "value.h"

#include <limits.h>
#include <stdlib.h>

#include "storing.h"

enum { NAME_BYTES = 63, SHOWN_BYTES = 60 };

int
truth_of(struct wc_bytes text)
{
    if (is(text, "t") || is(text, "true") || is(text, "1"))
        return 1;
    return is(text, "f") || is(text, "false") || is(text, "0") ? 0 : -1;
}

const char *
store_truth(const struct storing *it, struct wc_bytes text, enum cell_kind kind)
{
    int truth = truth_of(text);
    set_cell(it, kind, wc_bytes_of(truth ? "1" : "0"));
    return truth < 0 ? NO_SUCH_VALUE : NULL;
}

/* PostgreSQL refuses by itself what is no number at all. */
static const char *
store_other_than_digits(const struct storing *it, struct wc_bytes text)
{
    bool is_special = is(text, "NaN") || is(text, "Infinity") || is(text, "-Infinity");
    return is_special && it->dialect->reads_postgresql_text ? NULL : NO_SUCH_VALUE;
}

static const char *
store_decimal(const struct storing *it, struct wc_bytes text, long scale)
{
    struct decimal number;
    if (!decimal_parse(text, &number))
        return truth_of(text) < 0                  ? store_other_than_digits(it, text)
               : spelling_counts(it->from, it->to) ? RESPELLED
                                                   : store_truth(it, text, CELL_NUMBER);
    if (number.count > 0 && -number.exponent > scale)
        return ROUNDED;
    it->cell->kind = CELL_NUMBER;
    if (it->to == FAMILY_NUMERIC && !memchr(text.ptr, 'e', text.len) &&
        !memchr(text.ptr, 'E', text.len))
        return NULL;
    decimal_put(&number, it->scratch);
    return store_scratch(it, CELL_NUMBER);
}

static const char *
store_float(const struct storing *it, struct wc_bytes text)
{
    bool is_single = it->to == FAMILY_FLOAT4;
    struct decimal number;
    if (!decimal_parse(text, &number))
        return store_other_than_digits(it, text);
    if (it->from != it->to && !float_keeps(text, is_single, it->scratch))
        return ROUNDED;
    set_real(it, float_parse(text, is_single, it->scratch));
    return NULL;
}

static size_t
second_digits(const struct column_def *target)
{
    return target->precision >= 0 ? (size_t)target->precision : MOST_SECOND_DIGITS;
}

const char *
check_moment(const struct storing *it, const struct moment *moment, bool has_zone, size_t digits)
{
    bool has_date =
        it->to == FAMILY_DATE || it->to == FAMILY_TIMESTAMP || it->to == FAMILY_TIMESTAMPTZ;
    if (has_date != (moment->date.len > 0) || (moment->off_utc && !has_zone) ||
        (it->to == FAMILY_DATE && !moment_is_midnight(moment)))
        return CUT;
    return moment->fraction.len > digits ? ROUNDED : NULL;
}

static const char *
store_moment(const struct storing *it, struct wc_bytes text)
{
    struct moment moment;
    if (!moment_parse(text, &moment))
        return is(text, "infinity") || is(text, "-infinity") ? NULL : NO_SUCH_VALUE;
    bool has_zone = it->to == FAMILY_TIMETZ || it->to == FAMILY_TIMESTAMPTZ;
    return check_moment(it, &moment, has_zone, second_digits(it->target));
}

static bool
contains(struct wc_bytes text, const char *word)
{
    return text.len > 0 && memmem(text.ptr, text.len, word, strlen(word));
}

/* The last field in the type's name is the finest that it keeps. */
static const char *
store_interval(const struct storing *it, struct wc_bytes text)
{
    const char *type = it->target->type;
    bool has_clock = contains(text, ":") && !is(text, "00:00:00");
    bool has_days = has_clock || contains(text, "day");
    bool is_cut = strstr(type, " second")   ? false
                  : strstr(type, " minute") ? has_clock && !ends_with(text, ":00")
                  : strstr(type, " hour")   ? has_clock && !ends_with(text, ":00:00")
                  : strstr(type, " day")    ? has_clock
                  : strstr(type, " month")
                      ? has_days
                      : strstr(type, " year") && (has_days || contains(text, "mon"));
    if (is_cut)
        return CUT;
    const uint8_t *point = text.len > 0 ? memrchr(text.ptr, '.', text.len) : NULL;
    size_t from = point ? (size_t)(point - text.ptr) + 1 + second_digits(it->target) : text.len;
    for (size_t i = from; i < text.len; i++)
        if (text.ptr[i] >= '1' && text.ptr[i] <= '9')
            return ROUNDED;
    return NULL;
}

static size_t
count_characters(struct wc_bytes text)
{
    size_t count = 0;
    for (size_t i = 0; i < text.len; i++)
        count += (text.ptr[i] & 0xC0) != 0x80;
    return count;
}

/* Every engine silently drops the trailing spaces that do not fit. */
const char *
store_text(const struct storing *it, struct wc_bytes text, bool pads)
{
    const struct column_def *target = it->target;
    if (pads && it->from != FAMILY_CHAR && ends_with(text, " "))
        return "would lose its trailing spaces";
    size_t limit = target->precision > 0 ? (size_t)target->precision : SIZE_MAX;
    if (text.len <= limit && it->from == it->to && !target->native_type)
        return NULL;
    size_t length = text.len > limit ? count_characters(text) : 0;
    for (; it->from == FAMILY_CHAR && (pads || length > limit) && ends_with(text, " "); text.len--)
        length -= length > 0;
    it->cell->bytes = text;
    return length > limit ? CUT : NULL;
}

static bool
is_hex(struct wc_bytes text)
{
    bool all = text.len >= 2 && text.len % 2 == 0 && text.ptr[0] == '\\' && text.ptr[1] == 'x';
    for (size_t i = 2; all && i < text.len; i++)
        all = (uint8_t)(text.ptr[i] - '0') < 10 || (uint8_t)((text.ptr[i] | 32) - 'a') < 6;
    return all;
}

/* A value of another type is stored as the bytes of its text, and a UUID as its own 16. */
const char *
store_bytes(const struct storing *it, struct wc_bytes text)
{
    if (it->from != FAMILY_BYTEA) {
        put_as_bytea(it->from, it->target, text, it->scratch);
        text = wc_buf_bytes(it->scratch);
    }
    set_cell(it, CELL_HEX, text);
    if (it->dialect->reads_postgresql_text)
        return NULL;
    if (!is_hex(text))
        return NO_SUCH_VALUE;
    const char *size =
        column_is_native(it->target, "binary") ? strchr(it->target->native_type, '(') : NULL;
    return size && (text.len - 2) / 2 < strtoul(size + 1, NULL, 10) ? "would be padded" : NULL;
}

void
put_as_bytea(enum type_family family, const struct column_def *target, struct wc_bytes text,
             struct wc_buf *out)
{
    wc_buf_puts(out, "\\x");
    if (family != FAMILY_UUID || !target->native_type ||
        !strstr(target->native_type, "binary(16)")) {
        wc_buf_put_hex(out, text);
        return;
    }
    for (size_t i = 0; i < text.len; i++)
        if (text.ptr[i] != '-')
            wc_buf_putc(out, (char)text.ptr[i]);
}

static const char *
store_bits(const struct storing *it, struct wc_bytes text)
{
    if (it->from == FAMILY_BOOL)
        return store_truth(it, text, CELL_BITS);
    return it->target->precision > 0 && text.len > (size_t)it->target->precision ? CUT : NULL;
}

/* jsonb keeps the meaning, and not the spelling. The server refuses what is not JSON. */
static const char *
store_json(const struct storing *it, struct wc_bytes text)
{
    if (value_types_agree(it->source, it->target) || it->to == FAMILY_JSON)
        return NULL;
    struct json_traits traits;
    return json_put_canonical(text, &traits, it->scratch) && traits.repeats_key ? LOSES_KEY : NULL;
}

static const char *
store_other(const struct storing *it, struct wc_bytes text)
{
    const struct column_def *target = it->target;
    const char *type = target->element.name ? target->element.name : target->base.name;
    if (strcmp(type, "\"char\"") == 0 && it->from != FAMILY_OTHER)
        return text.len > 1 ? CUT : NULL;
    return strcmp(type, "name") == 0 && text.len > NAME_BYTES ? CUT : NULL;
}

const char *
store_by_family(const struct storing *it, struct wc_bytes text)
{
    switch (it->to) {
    case FAMILY_INT2:
    case FAMILY_INT4:
    case FAMILY_INT8:
        return store_decimal(it, text, 0);
    case FAMILY_NUMERIC:
        return store_decimal(it, text, it->target->precision > 0 ? it->target->scale : LONG_MAX);
    case FAMILY_FLOAT4:
    case FAMILY_FLOAT8:
        return store_float(it, text);
    case FAMILY_TEXT:
    case FAMILY_VARCHAR:
    case FAMILY_CHAR:
        return store_text(it, text, it->to == FAMILY_CHAR);
    case FAMILY_BYTEA:
        return store_bytes(it, text);
    case FAMILY_INTERVAL:
        return store_interval(it, text);
    case FAMILY_DATE:
    case FAMILY_TIME:
    case FAMILY_TIMETZ:
    case FAMILY_TIMESTAMP:
    case FAMILY_TIMESTAMPTZ:
        return store_moment(it, text);
    case FAMILY_JSON:
    case FAMILY_JSONB:
        return store_json(it, text);
    case FAMILY_BIT:
    case FAMILY_VARBIT:
        return store_bits(it, text);
    case FAMILY_OTHER:
        return store_other(it, text);
    default:
        return NULL;
    }
}

const char *
check_spelling(const struct storing *it, struct wc_bytes text)
{
    if (!spelling_counts(it->from, it->to) || value_types_agree(it->source, it->target))
        return NULL;
    struct wc_buf printed = {0};
    bool differs = put_as_printed(it->target, it->to, text, &printed) &&
                   !wc_bytes_equal(wc_buf_bytes(&printed), text);
    wc_buf_free(&printed);
    return differs ? RESPELLED : NULL;
}

static const char *
store_scalar(const struct storing *it, struct wc_bytes text)
{
    const char *reason = store_by_family(it, text);
    return reason ? reason : check_spelling(it, text);
}

/* The array goes as it is, so its elements are only checked. */
static const char *
store_array(const struct storing *it, struct wc_bytes text)
{
    struct cell unused;
    struct storing each = *it;
    each.from = it->from == FAMILY_ARRAY ? it->source->element.family : FAMILY_TEXT;
    each.to = it->target->element.family;
    each.cell = &unused;
    struct wc_buf element = {0};
    const char *reason = NULL;
    while (!reason && array_take_element(&text, &element)) {
        it->scratch->len = 0;
        reason = store_scalar(&each, wc_buf_bytes(&element));
    }
    wc_buf_free(&element);
    return reason;
}

const char *
store_by_type(const struct storing *it, struct wc_bytes text)
{
    return it->to == FAMILY_ARRAY ? store_array(it, text) : store_scalar(it, text);
}

enum wc_status
value_refuse(const struct dialect *dialect, const struct column_def *target, struct wc_bytes text,
             const char *reason, struct wc_error *err)
{
    size_t shown = WC_MIN(text.len, SHOWN_BYTES);
    while (shown > 0 && shown < text.len && (text.ptr[shown] & 0xC0) == 0x80)
        shown--;
    const char *type = target->native_type ? target->native_type : target->type;
    return wc_fail(err, WC_REJECTED,
                   "column %s: the value \"%.*s%s\" %s in %s's %.200s; give the column a type that "
                   "holds it, such as text",
                   target->name, (int)shown, shown > 0 ? (const char *)text.ptr : "",
                   shown < text.len ? "..." : "", reason, dialect->name, type);
}

enum wc_status
value_store(const struct dialect *dialect, const struct column_def *source,
            const struct column_def *target, struct wc_bytes text, struct wc_buf *scratch,
            struct cell *out, struct wc_error *err)
{
    struct storing it = {dialect, source, target, source->family, target->family, scratch, out};
    struct decimal number;
    scratch->len = 0;
    /* Before version 12, COPY prints a float with spurious digits, which another type keeps. */
    if (family_is_float(it.from) && it.from != it.to && decimal_parse(text, &number)) {
        float_put_shortest(text, it.from == FAMILY_FLOAT4, scratch);
        memcpy(out->shortest, scratch->ptr, scratch->len);
        text = (struct wc_bytes){out->shortest, scratch->len};
        scratch->len = 0;
    }
    if (put_converted(source, target, text, scratch)) {
        store_scratch(&it, CELL_TEXT);
        return WC_OK;
    }
    set_cell(&it, CELL_TEXT, text);
    if (column_is_money(source) && column_is_money(target))
        out->kind = CELL_MONEY;
    const char *reason = dialect->store(&it, text);
    return reason ? value_refuse(dialect, target, text, reason, err) : WC_OK;
}
