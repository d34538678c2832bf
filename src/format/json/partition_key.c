/*
 * Only one partition's messages keep their order. So two rows that a target's primary key takes for
 * the same must share a partition, though their keys' texts may differ: 'A' and 'a' in citext, 1
 * and 1.00, or two values of a replica identity that is another index.
 */
#include <ctype.h>

#include "json.h"
#include "walfmt/type_oids.h"

enum spelling {
    ONE_SPELLING = 0,
    ANY_CASE = 1,
    ANY_SCALE = 2,
    ANY_ZERO = 4,
    ANY_PADDING = 8,
    UNKNOWN_SPELLINGS = 16, /* the column is left out */
};

/* How the texts of equal values can differ. */
static unsigned
spellings_of(const struct column *column)
{
    enum { BPCHAR_OID = 1042, INTERVAL_OID = 1186, JSONB_OID = 3802, FIRST_USER_TYPE = 16384 };
    const struct wf_type *type = column->type;
    switch (type->oid) {
    case NUMERIC_OID:
        return strchr(column->def->type, '(') ? ONE_SPELLING : ANY_SCALE;
    case BPCHAR_OID:
        return strchr(column->def->type, '(') ? ONE_SPELLING : ANY_PADDING;
    case FLOAT4_OID:
    case FLOAT8_OID:
        return ANY_ZERO;
    case INTERVAL_OID:
    case JSONB_OID:
        return UNKNOWN_SPELLINGS;
    default:
        break;
    }
    if (type->element || type->field_count > 0)
        return UNKNOWN_SPELLINGS;
    if ((type->oid != 0 && type->oid < FIRST_USER_TYPE) || type->label_count > 0)
        return ONE_SPELLING;
    const char *dot = strrchr(type->name, '.');
    if (strcmp(dot ? dot + 1 : type->name, "citext") == 0)
        return ANY_CASE;
    /* Without an OID it is another engine's type, which compares by rules that are not known. */
    return type->oid == 0 ? ONE_SPELLING : UNKNOWN_SPELLINGS;
}

static unsigned
spellings_in_key(const struct shape *shape, uint16_t column)
{
    bool in_primary = shape->def.primary_count == 0;
    for (size_t i = 0; i < shape->def.primary_count; i++)
        in_primary |= shape->def.primary[i] == column;
    return in_primary ? spellings_of(&shape->columns[column]) : UNKNOWN_SPELLINGS;
}

/* Whether the rest of a fraction, which may start with its point, is all zeros. */
static bool
is_idle_fraction(const uint8_t *at, const uint8_t *end)
{
    for (at += *at == '.'; at < end && isdigit(*at); at++)
        if (*at != '0')
            return false;
    return true;
}

/* Works on the key's whole text. That may give different keys one partition, which is harmless. */
static void
normalize(struct wc_buf *text, size_t start, unsigned spellings)
{
    const uint8_t *end = text->ptr + text->len;
    uint8_t *to = text->ptr + start;
    bool in_fraction = false;
    for (const uint8_t *at = to; at < end; at++) {
        uint8_t c = spellings & ANY_CASE && *at >= 'A' && *at <= 'Z' ? *at + 'a' - 'A' : *at;
        in_fraction = c == '.' || (in_fraction && isdigit(c));
        if (spellings & ANY_SCALE && in_fraction && is_idle_fraction(at, end)) {
            while (at + 1 < end && at[1] == '0')
                at++;
            continue;
        }
        /* The locale decides case beyond ASCII, and folds some of it to i and k: drop them all. */
        bool is_left_out = (spellings & ANY_CASE && (c >= 0x80 || c == 'i' || c == 'k')) ||
                           (spellings & ANY_ZERO && c == '-') ||
                           (spellings & ANY_PADDING && c == ' ');
        if (!is_left_out)
            *to++ = c;
    }
    wc_buf_end_at(text, to);
}

enum wc_status
json_put_partition_key(struct encoder *encoder, const struct change *change,
                       const struct wf_datum *row, struct wc_buf *out)
{
    const struct shape *shape = change->shapes[0];
    unsigned spellings = ONE_SPELLING;
    for (size_t k = 0; k < shape->def.key_count; k++)
        spellings |= spellings_in_key(shape, shape->def.key[k]);
    if (spellings == ONE_SPELLING)
        return WC_OK;

    uint16_t key[WF_MAX_COLUMNS];
    struct shape narrowed = *shape;
    narrowed.def.key = key;
    narrowed.def.key_count = 0;
    for (size_t k = 0; k < shape->def.key_count; k++)
        if (spellings_in_key(shape, shape->def.key[k]) != UNKNOWN_SPELLINGS)
            key[narrowed.def.key_count++] = shape->def.key[k];
    size_t start = out->len;
    WC_TRY(json_put_key(encoder, &narrowed, row, change->old_row, out));
    normalize(out, start, spellings);
    return WC_OK;
}
