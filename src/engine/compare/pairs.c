/* Pairs the columns of the two sides by name. */
#include <strings.h>

#include "rows.h"

const struct pair *
pairs_find(const struct pairs *pairs, enum side side, size_t column)
{
    for (size_t i = 0; i < pairs->count; i++)
        if (pairs->items[i].at[side] == column)
            return &pairs->items[i];
    return NULL;
}

static void
add_pair(struct pairs *pairs, size_t column, bool ignores_case)
{
    const struct table_def *target = pairs->defs[TARGET];
    const char *name = pairs->defs[SOURCE]->columns[column].name;
    int found = table_def_find(target, name);
    for (size_t i = 0; ignores_case && found < 0 && i < target->column_count; i++)
        found = strcasecmp(target->columns[i].name, name) == 0 ? (int)i : -1;
    if (found >= 0 && !pairs_find(pairs, SOURCE, column))
        pairs->items[pairs->count++] = (struct pair){{(uint16_t)column, (uint16_t)found}};
}

struct pairs
pairs_make(const struct table_def *source, const struct table_def *target,
           const struct dialect *dialect)
{
    struct pairs pairs = {{source, target},
                          .items = wc_alloc((source->column_count + 1) * sizeof *pairs.items)};
    for (size_t i = 0; i < source->primary_count; i++)
        add_pair(&pairs, source->primary[i], dialect->ignores_case);
    pairs.key_count = pairs.count == source->primary_count ? source->primary_count : 0;
    for (size_t i = 0; i < source->column_count; i++)
        add_pair(&pairs, i, dialect->ignores_case);
    return pairs;
}
