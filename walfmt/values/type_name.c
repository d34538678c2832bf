/* The names of the built-in types that SQL spells its own way. */
#include "decoder.h"

enum modifier {
    NO_MODIFIER,
    PLAIN,           /* a length or precision */
    LENGTH,          /* a length, plus the varlena header */
    PRECISION_SCALE, /* 16 bits of precision over 11 of signed scale, plus the varlena header */
    FIELDS,          /* 15 bits of fields over 16 of precision */
};

static const struct spelling {
    uint32_t oid;
    enum modifier modifier;
    const char *name;
    const char *suffix;
    bool implies_length; /* the bare name means a length of 1, so it cannot stand for "any" */
} spellings[] = {
    {16, NO_MODIFIER, "boolean", "", false},
    {20, NO_MODIFIER, "bigint", "", false},
    {21, NO_MODIFIER, "smallint", "", false},
    {23, NO_MODIFIER, "integer", "", false},
    {114, NO_MODIFIER, "json", "", false},
    {700, NO_MODIFIER, "real", "", false},
    {701, NO_MODIFIER, "double precision", "", false},
    {1042, LENGTH, "character", "", true},
    {1043, LENGTH, "character varying", "", false},
    {1083, PLAIN, "time", " without time zone", false},
    {1114, PLAIN, "timestamp", " without time zone", false},
    {1184, PLAIN, "timestamp", " with time zone", false},
    {1186, FIELDS, "interval", "", false},
    {1266, PLAIN, "time", " with time zone", false},
    {1560, PLAIN, "bit", "", true},
    {1562, PLAIN, "bit varying", "", false},
    {1700, PRECISION_SCALE, "numeric", "", false},
};

static void
put_enclosed(struct wc_buf *out, int32_t number)
{
    wc_buf_putc(out, '(');
    wc_buf_put_int(out, number);
    wc_buf_putc(out, ')');
}

static void
put_interval_fields(struct wc_buf *out, int32_t typmod)
{
    enum { ALL_FIELDS = 0x7FFF, ANY_PRECISION = 0xFFFF };
    static const struct {
        int bit;
        const char *name;
    } fields[] = {{2, "year"},  {1, "month"},   {3, "day"},
                  {10, "hour"}, {11, "minute"}, {12, "second"}};

    int32_t mask = typmod >> 16;
    const char *first = NULL;
    const char *last = NULL;
    for (size_t i = 0; mask != ALL_FIELDS && i < ARRAY_LEN(fields); i++) {
        if (mask >> fields[i].bit & 1) {
            last = fields[i].name;
            first = first ? first : last;
        }
    }
    if (first)
        wc_buf_printf(out, " %s", first);
    if (last != first)
        wc_buf_printf(out, " to %s", last);
    if ((typmod & ANY_PRECISION) != ANY_PRECISION)
        put_enclosed(out, typmod & ANY_PRECISION);
}

static void
put_modifier(struct wc_buf *out, enum modifier modifier, int32_t typmod)
{
    int32_t bare = typmod - WF_VARLENA_HEADER_SIZE;
    if (modifier == PLAIN)
        put_enclosed(out, typmod);
    else if (modifier == LENGTH && bare > 0)
        put_enclosed(out, bare);
    else if (modifier == PRECISION_SCALE && bare >= 0)
        wc_buf_printf(out, "(%d,%d)", bare >> 16, (bare & 0x3FF) - (bare & 0x400));
    else if (modifier == FIELDS)
        put_interval_fields(out, typmod);
}

bool
wf_builtin_type_name(uint32_t oid, int32_t typmod, bool typmod_given, struct wc_buf *out)
{
    for (size_t i = 0; i < ARRAY_LEN(spellings); i++) {
        const struct spelling *spelling = &spellings[i];
        if (spelling->oid != oid)
            continue;
        if (spelling->implies_length && typmod_given && typmod < 0)
            return false;

        wc_buf_puts(out, spelling->name);
        if (typmod_given && typmod >= 0)
            put_modifier(out, spelling->modifier, typmod);
        wc_buf_puts(out, spelling->suffix);
        return true;
    }
    return false;
}
