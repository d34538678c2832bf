/* What a change of a column's type does to its values. */
#include "internal.h"

static bool
is_integer(enum type_family family)
{
    return family == FAMILY_INT2 || family == FAMILY_INT4 || family == FAMILY_INT8;
}

static bool
is_number(enum type_family family)
{
    return is_integer(family) || family == FAMILY_FLOAT4 || family == FAMILY_FLOAT8 ||
           family == FAMILY_NUMERIC;
}

static bool
is_timestamp(enum type_family family)
{
    return family == FAMILY_TIMESTAMP || family == FAMILY_TIMESTAMPTZ;
}

static bool
is_named(const struct column_def *column, const char *name)
{
    const char *dot = strrchr(column->base.name, '.');
    return same(dot ? dot + 1 : column->base.name, name);
}

static bool
is_string(const struct column_def *column)
{
    return column->family == FAMILY_TEXT || column->family == FAMILY_VARCHAR ||
           is_named(column, "citext");
}

static bool
has_room(const struct column_def *before, const struct column_def *after)
{
    enum { FULL_FRACTION = 6 };
    bool is_time = is_timestamp(after->family) || after->family == FAMILY_TIME ||
                   after->family == FAMILY_TIMETZ || after->family == FAMILY_INTERVAL;
    return after->precision < 0 || (is_time && after->precision >= FULL_FRACTION) ||
           (before->precision >= 0 && after->precision >= before->precision &&
            after->scale == before->scale);
}

/* MySQL has no USING, so it only pads a decimal that gets more places, as the target does. */
static bool
only_gains_places(const struct column_def *before, const struct column_def *after)
{
    return after->native_type && after->family == FAMILY_NUMERIC &&
           before->family == FAMILY_NUMERIC && before->precision >= 0 &&
           after->scale >= before->scale &&
           after->precision - after->scale >= before->precision - before->scale;
}

bool
conversion_keeps_values(const struct plan *plan, const struct column_def *before,
                        const struct column_def *after)
{
    if (!plan->dialect->ddl->keeps_decimals_as_text && only_gains_places(before, after))
        return true;
    if (same(before->base.name, after->base.name))
        return before->family == FAMILY_CHAR
                   ? after->precision < 0 || after->precision == before->precision
                   : has_room(before, after) || is_string(after);
    if (is_integer(before->family) &&
        (is_integer(after->family) || (after->family == FAMILY_NUMERIC && after->scale == 0)))
        return true;
    /* The source spares the rewrite only in UTC, which the target's session is in too. */
    if (is_timestamp(before->family) && is_timestamp(after->family))
        return has_room(before, after);
    if (before->family == FAMILY_BIT && after->family == FAMILY_VARBIT)
        return true;
    if (is_named(before, "cidr") && is_named(after, "inet"))
        return plan->dialect->keeps_source_types;
    bool is_text_already = is_string(before) || is_integer(before->family) ||
                           before->family == FAMILY_ENUM || before->family == FAMILY_UUID ||
                           is_named(before, "xml");
    return is_text_already &&
           (is_string(after) || (after->family == FAMILY_CHAR && after->precision < 0));
}

bool
conversion_is_implicit(const struct column_def *from, const struct column_def *to)
{
    return same(from->base.name, to->base.name) || to->family == FAMILY_TEXT ||
           to->family == FAMILY_VARCHAR || to->family == FAMILY_CHAR ||
           (is_number(from->family) && is_number(to->family)) ||
           (is_timestamp(from->family) && is_timestamp(to->family)) ||
           (is_integer(from->family) && is_named(to, "oid")) ||
           (is_named(from, "oid") && is_integer(to->family));
}
