#include "shape.h"

#include <stdlib.h>

static void
renumber(uint16_t *indexes, size_t count, const uint16_t *places)
{
    for (size_t i = 0; i < count; i++)
        indexes[i] = places[indexes[i]];
}

struct table_def *
table_def_from_shape(const struct shape *shape, struct converter *converter)
{
    struct table_def narrowed = shape->def;
    uint16_t *places = wc_alloc(narrowed.column_count * sizeof *places);
    narrowed.columns = wc_alloc(narrowed.column_count * sizeof *narrowed.columns);
    narrowed.column_count = 0;
    for (size_t i = 0; i < shape->def.column_count; i++) {
        places[i] = (uint16_t)narrowed.column_count;
        if (!shape->columns[i].has_values)
            continue;
        struct column_def *column = &narrowed.columns[narrowed.column_count++];
        *column = shape->def.columns[i];
        column->missing_unknown |= column->missing && converter && converter->needed &&
                                   !converter_accepts(converter, wc_bytes_of(column->missing));
        if (column->missing_unknown)
            column->missing = NULL;
    }

    struct table_def *def = table_def_copy(&narrowed);
    renumber(def->key, def->key_count, places);
    renumber(def->primary, def->primary_count, places);
    for (size_t i = 0; i < def->ancestor_count; i++)
        def->ancestors[i].link_xid = narrowed.ancestors[i].link_xid;
    if (converter && converter->needed)
        table_def_convert(def, converter);
    free(narrowed.columns);
    free(places);
    return def;
}

static bool
same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

/* Ignores the missing value: a rewrite stores it in the rows and clears it, which is no change. */
static bool
columns_equal(const struct column_def *a, const struct column_def *b)
{
    return same_text(a->name, b->name) && same_text(a->type, b->type) && a->typmod == b->typmod &&
           a->not_null == b->not_null && a->generated == b->generated;
}

bool
shapes_equal(const struct shape *a, const struct shape *b)
{
    if (!same_text(a->quoted_name, b->quoted_name) || a->def.identity != b->def.identity ||
        a->def.key_count != b->def.key_count ||
        memcmp(a->def.key, b->def.key, a->def.key_count * sizeof *a->def.key) != 0)
        return false;
    static const struct column_def dropped = {0};
    for (size_t i = 0; i < WC_MAX(a->def.column_count, b->def.column_count); i++)
        if (!columns_equal(i < a->def.column_count ? &a->def.columns[i] : &dropped,
                           i < b->def.column_count ? &b->def.columns[i] : &dropped))
            return false;
    return true;
}

/* The definition without its columns' missing values, which a rewrite clears. */
static struct table_def *
lasting_def(const struct shape *shape)
{
    struct table_def *def = table_def_from_shape(shape, NULL);
    for (size_t i = 0; i < def->column_count; i++) {
        free(def->columns[i].missing);
        def->columns[i].missing = NULL;
        def->columns[i].missing_unknown = false;
    }
    return def;
}

bool
shapes_define_the_same(const struct shape *a, const struct shape *b)
{
    struct table_def *defs[] = {lasting_def(a), lasting_def(b)};
    bool same = table_def_equal(defs[0], defs[1]);
    table_def_free(defs[0]);
    table_def_free(defs[1]);
    return same;
}
