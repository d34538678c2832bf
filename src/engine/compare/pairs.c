/* Pairs the columns of the two sides by name. */
#include "rows.h"
#include "sql/names.h"

const struct pair *
pairs_find(const struct pairs *pairs, enum side side, size_t column)
{
    for (size_t i = 0; i < pairs->count; i++)
        if (pairs->items[i].at[side] == column)
            return &pairs->items[i];
    return NULL;
}

static void
add_pair(struct pairs *pairs, size_t column, const struct dialect *dialect)
{
    const struct table_def *source = pairs->defs[SOURCE];
    int found = column_for(dialect, source, &source->columns[column], pairs->defs[TARGET]);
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
        add_pair(&pairs, source->primary[i], dialect);
    pairs.key_count = pairs.count == source->primary_count ? source->primary_count : 0;
    for (size_t i = 0; i < source->column_count; i++)
        add_pair(&pairs, i, dialect);
    return pairs;
}
