/* SQLite's columns, which have no types, but turn values into the kind that they prefer. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>

#include "dialect.h"
#include "sql/storing.h"

enum affinity { AFFINITY_NONE, AFFINITY_TEXT, AFFINITY_NUMERIC, AFFINITY_REAL };

/* The first word that a declared type contains decides. The rules of affinity are SQLite's. */
static const struct rule {
    const char *word;
    enum affinity affinity;
    const char *nearest;
} rules[] = {
    {"INT", AFFINITY_NUMERIC, "bigint"},
    {"CHAR", AFFINITY_TEXT, "text"},
    {"CLOB", AFFINITY_TEXT, "text"},
    {"TEXT", AFFINITY_TEXT, "text"},
    {"BLOB", AFFINITY_NONE, "bytea"},
    {"REAL", AFFINITY_REAL, "double precision"},
    {"FLOA", AFFINITY_REAL, "double precision"},
    {"DOUB", AFFINITY_REAL, "double precision"},
    {"BOOL", AFFINITY_NUMERIC, "boolean"},
    {"BYTEA", AFFINITY_NUMERIC, "bytea"},
    {"DEC", AFFINITY_NUMERIC, "numeric"},
    {"NUM", AFFINITY_NUMERIC, "numeric"},
    {"", AFFINITY_NUMERIC, "text"},
};

static const struct rule *
rule_for(const char *declared)
{
    static const struct rule untyped = {"", AFFINITY_NONE, "text"};
    const struct rule *rule = *declared ? rules : &untyped;
    while (!strcasestr(declared, rule->word))
        rule++;
    return rule;
}

void
sqlite_column_set_type(struct column_def *column, const char *declared)
{
    column_def_set_type(column, rule_for(declared)->nearest);
    column->native_type = wc_strdup(declared);
}

static const char *
store_sqlite_number(const struct storing *it, struct wc_bytes text, enum affinity affinity)
{
    struct decimal number;
    int64_t integer;
    if (is(text, "Infinity") || is(text, "-Infinity"))
        set_real(it, *text.ptr == '-' ? -INFINITY : INFINITY);
    /* SQLite makes NULL of a NaN, but keeps the word in any column. */
    if (!decimal_parse(text, &number))
        return NULL;
    if (affinity != AFFINITY_REAL && !family_is_float(it->from) &&
        decimal_to_integer(&number, &integer)) {
        wc_buf_put_int(it->scratch, integer);
        return store_scratch(it, CELL_NUMBER);
    }
    if (!family_is_float(it->from) && !float_keeps(text, false, it->scratch))
        return affinity == AFFINITY_NONE ? NULL : ROUNDED;
    set_real(it, float_parse(text, false, it->scratch));
    return NULL;
}

/* decimal_parse gives up on 1e999999, of which SQLite makes an infinity. */
static bool
has_huge_exponent(struct wc_bytes text)
{
    while (text.len > 1 && isdigit(text.ptr[text.len - 1]) && isdigit(text.ptr[text.len - 2]))
        text.len--;
    struct decimal number;
    return decimal_parse(text, &number);
}

/* A column with a numeric affinity makes a number of any text that looks like one. */
static const char *
store_sqlite_text(const struct storing *it, struct wc_bytes text, enum affinity affinity)
{
    struct wc_bytes bare = text;
    while (bare.len > 0 && isspace(bare.ptr[0]))
        bare = wc_bytes_after(bare, 1);
    while (bare.len > 0 && isspace(bare.ptr[bare.len - 1]))
        bare.len--;
    struct decimal number;
    int64_t integer;
    if (affinity == AFFINITY_NONE)
        return NULL;
    if (!decimal_parse(bare, &number))
        return has_huge_exponent(bare) ? "would become a number" : NULL;
    /* A BOOLEAN's 1 is read back as t. */
    if (affinity != AFFINITY_REAL && it->to != FAMILY_BOOL && decimal_to_integer(&number, &integer))
        wc_buf_put_int(it->scratch, integer);
    return wc_bytes_equal(wc_buf_bytes(it->scratch), text) ? NULL : "would become a number";
}

const char *
sqlite_store(const struct storing *it, struct wc_bytes text)
{
    enum affinity affinity = rule_for(it->target->native_type)->affinity;
    if (it->from == FAMILY_BYTEA || it->to == FAMILY_BYTEA)
        return store_bytes(it, text);
    if (affinity == AFFINITY_TEXT)
        return NULL;
    if (it->from == FAMILY_BOOL)
        return store_truth(it, text, CELL_NUMBER);
    return family_is_number(it->from) ? store_sqlite_number(it, text, affinity)
                                      : store_sqlite_text(it, text, affinity);
}
