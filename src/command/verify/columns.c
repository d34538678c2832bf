#include <stdlib.h>

#include "comparison.h"

/* --target-schema moves a user's types as well. */
static const char *
without_schema(const char *type)
{
    const char *dot = strrchr(type, '.');
    return dot ? dot + 1 : type;
}

static bool
is_type_for(const struct db *target, const char *source_type, const char *target_type)
{
    char *wanted = db_known_type(target, source_type);
    bool is = strcmp(without_schema(wanted), without_schema(target_type)) == 0;
    free(wanted);
    return is;
}

/* Across engines only the values can tell whether a type will do. */
static void
compare_pair(struct comparison *comparison, struct pair pair)
{
    const struct column_def *source = &comparison->defs[SOURCE]->columns[pair.at[SOURCE]];
    const struct column_def *target = &comparison->defs[TARGET]->columns[pair.at[TARGET]];
    const char *source_type = source->native_type ? source->native_type : source->type;
    const char *target_type = target->native_type ? target->native_type : target->type;
    if (db_dialect(comparison->dbs[SOURCE]) == db_dialect(comparison->dbs[TARGET]) &&
        db_dialect(comparison->dbs[SOURCE])->keeps_source_types &&
        !is_type_for(comparison->dbs[TARGET], source_type, target_type))
        report_definition(comparison, "column %s is %s, and on the target %s", source->name,
                          source_type, target_type);
    if (source->not_null != target->not_null && !source->generated && !target->generated)
        report_definition(comparison, "column %s is NOT NULL only on the %s", source->name,
                          source->not_null ? "source" : "target");
}

static bool
has_same_primary_key(const struct pairs *pairs)
{
    const struct table_def *target = pairs->defs[TARGET];
    size_t same = 0;
    for (size_t i = 0; i < pairs->key_count; i++)
        for (size_t at = 0; at < target->primary_count; at++)
            same += target->primary[at] == pairs->items[i].at[TARGET];
    return same == pairs->defs[SOURCE]->primary_count && same == target->primary_count;
}

void
compare_columns(struct comparison *comparison)
{
    const struct pairs *pairs = &comparison->pairs;
    const struct table_def *source = pairs->defs[SOURCE];
    const struct table_def *target = pairs->defs[TARGET];
    for (size_t i = 0; i < pairs->key_count; i++)
        compare_pair(comparison, pairs->items[i]);
    /* A target may key a table that the source does not. */
    if (source->primary_count > 0 && !has_same_primary_key(pairs))
        report_definition(comparison, "the primary keys differ");
    for (size_t i = 0; i < source->column_count; i++) {
        const struct pair *pair = pairs_find(pairs, SOURCE, i);
        if (pair && pair >= pairs->items + pairs->key_count)
            compare_pair(comparison, *pair);
        else if (!pair && !source->columns[i].is_virtual)
            report_definition(comparison, "the target lacks column %s", source->columns[i].name);
    }
    for (size_t i = 0; i < target->column_count; i++)
        if (!pairs_find(pairs, TARGET, i))
            report_extra_column(comparison, target->columns[i].name);
}
