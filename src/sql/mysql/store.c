/* Finds the values that a column of MySQL or MariaDB would change without an error. */
#include <stdlib.h>

#include "dialect.h"
#include "sql/storing.h"

static const char *
store_number(const struct storing *it, struct wc_bytes text)
{
    const char *reason = store_by_family(it, text);
    const char *native = it->target->native_type;
    const char *scale = native && family_is_float(it->to) ? strchr(native, ',') : NULL;
    struct decimal number;
    if (reason || !(scale || column_is_native(it->target, "year")) || !decimal_parse(text, &number))
        return reason;
    /* MySQL makes the year 1970 of 70. */
    if (!scale)
        return number.count > 0 && number.count + number.exponent < 4 ? NO_SUCH_VALUE : NULL;
    bool rounds = -number.exponent > strtol(scale + 1, NULL, 10);
    return rounds && !value_types_agree(it->source, it->target) ? ROUNDED : NULL;
}

/* TIME is described as an interval, whose precision is only in MySQL's own spelling of it. */
static size_t
second_digits(const struct column_def *target)
{
    if (!column_is_native(target, "time"))
        return target->precision >= 0 ? (size_t)target->precision : MOST_SECOND_DIGITS;
    const char *digits = strchr(target->native_type, '(');
    return digits ? strtoul(digits + 1, NULL, 10) : 0;
}

static const char *
store_moment(const struct storing *it, struct wc_bytes text)
{
    struct moment moment;
    if (!moment_parse(text, &moment))
        return NO_SUCH_VALUE;
    const char *reason = check_moment(it, &moment, false, second_digits(it->target));
    if (reason)
        return reason;
    if (moment.bc || moment.date.len > strlen("9999-12-31"))
        return NO_SUCH_VALUE;
    moment_put(&moment, it->scratch);
    return store_scratch(it, CELL_TEXT);
}

/* Takes off *rest the label at *type, in MySQL's quotes, if it comes next. Moves *type past it. */
static bool
take_label(const char **type, struct wc_bytes *rest, bool is_set)
{
    size_t len = 0;
    bool same = true;
    const char *at = *type + 1;
    for (; *at && (*at != '\'' || at[1] == '\''); at++, len++) {
        char byte = *at;
        if ((byte == '\'' || byte == '\\') && at[1])
            byte = *++at == 'n' ? '\n' : *at == 'r' ? '\r' : *at;
        same = same && len < rest->len && rest->ptr[len] == (uint8_t)byte;
    }
    *type = *at ? at + 1 : at;
    if (!same || (len < rest->len && !(is_set && rest->ptr[len] == ',')))
        return false;
    *rest = wc_bytes_after(*rest, WC_MIN(len + 1, rest->len));
    return true;
}

/* MySQL would take a label in another case, or its number, and put a set's in its own order. */
static const char *
store_labels(const struct storing *it, struct wc_bytes text, bool is_set)
{
    if (value_types_agree(it->source, it->target))
        return NULL;
    bool found = is_set;
    for (const char *at = strchr(it->target->native_type, '('); at && (*at == '(' || *at == ',');) {
        at++;
        found |= take_label(&at, &text, is_set);
    }
    return found && text.len == 0 ? NULL : NO_SUCH_VALUE;
}

/* The TEXT types count bytes, and drop the trailing spaces that do not fit. */
static const char *
store_string(const struct storing *it, struct wc_bytes text)
{
    static const struct {
        const char *name;
        size_t bytes;
    } limits[] = {{"tinytext", 0xFF}, {"text", 0xFFFF}, {"mediumtext", 0xFFFFFF}};
    const struct column_def *target = it->target;
    if (column_is_native(target, "enum") || column_is_native(target, "set"))
        return store_labels(it, text, column_is_native(target, "set"));
    const char *reason =
        store_text(it, text, it->to == FAMILY_CHAR || column_is_native(target, "char"));
    for (size_t i = 0; !reason && i < ARRAY_LEN(limits) && ends_with(it->cell->bytes, " "); i++)
        if (it->cell->bytes.len > limits[i].bytes && column_is_native(target, limits[i].name))
            return CUT;
    return reason;
}

static const char *
store_bits(const struct storing *it, struct wc_bytes text)
{
    if (it->from == FAMILY_BOOL)
        return store_truth(it, text, CELL_BITS);
    it->cell->kind = CELL_BITS;
    for (size_t i = 0; i < text.len; i++)
        if (text.ptr[i] != '0' && text.ptr[i] != '1')
            return NO_SUCH_VALUE;
    return text.len == (size_t)WC_MAX(it->target->precision, 1) ? NULL : "would change its length";
}

/* JSON keeps the meaning, and not the spelling. The server refuses what is not JSON. */
static const char *
store_json(const struct storing *it, struct wc_bytes text)
{
    struct json_traits traits;
    if (!json_put_canonical(text, &traits, it->scratch))
        return NULL;
    if (traits.repeats_key)
        return LOSES_KEY;
    /* A document of MySQL's own may hold any double, and also a decimal that text cannot bring. */
    bool rounds = value_types_agree(it->source, it->target) ? traits.has_inexact_number
                                                            : traits.has_long_number;
    return rounds ? "has a number that may be rounded" : NULL;
}

static const char *
store_by_native_type(const struct storing *it, struct wc_bytes text)
{
    if (family_is_number(it->to))
        return store_number(it, text);
    if (it->to >= FAMILY_TEXT && it->to <= FAMILY_CHAR)
        return store_string(it, text);
    if (it->to >= FAMILY_DATE && it->to <= FAMILY_INTERVAL)
        return store_moment(it, text);
    if (it->to == FAMILY_BIT || it->to == FAMILY_VARBIT)
        return store_bits(it, text);
    return column_is_native(it->target, "json") ? store_json(it, text) : store_by_family(it, text);
}

const char *
mysql_store_value(const struct storing *it, struct wc_bytes text)
{
    const char *reason = store_by_native_type(it, text);
    return reason ? reason : check_spelling(it, text);
}
