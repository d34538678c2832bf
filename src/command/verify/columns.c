#include <strings.h>

#include "comparison.h"

static int
find_on_target(const struct comparison *comparison, const char *name)
{
    const struct table_def *target = comparison->defs[TARGET];
    int found = table_def_find(target, name);
    if (!db_dialect(comparison->dbs[TARGET])->ignores_case)
        return found;
    for (size_t i = 0; found < 0 && i < target->column_count; i++)
        found = strcasecmp(target->columns[i].name, name) == 0 ? (int)i : -1;
    return found;
}

/* --target-schema moves a user's types as well. */
static const char *
without_schema(const char *type)
{
    const char *dot = strrchr(type, '.');
    return dot ? dot + 1 : type;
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
        strcmp(without_schema(source_type), without_schema(target_type)) != 0)
        report_definition(comparison, "column %s is %s, and on the target %s", source->name,
                          source_type, target_type);
    if (source->not_null != target->not_null && !source->generated && !target->generated)
        report_definition(comparison, "column %s is NOT NULL only on the %s", source->name,
                          source->not_null ? "source" : "target");
}

static bool
is_paired(const struct comparison *comparison, enum side side, size_t column)
{
    for (size_t i = 0; i < comparison->pair_count; i++)
        if (comparison->pairs[i].at[side] == column)
            return true;
    return false;
}

static bool
add_pair(struct comparison *comparison, size_t column)
{
    const struct column_def *source = &comparison->defs[SOURCE]->columns[column];
    int found = find_on_target(comparison, source->name);
    if (found < 0 || is_paired(comparison, SOURCE, column))
        return found >= 0;
    struct pair pair = {{(uint16_t)column, (uint16_t)found}};
    comparison->pairs[comparison->pair_count++] = pair;
    compare_pair(comparison, pair);
    return true;
}

static bool
has_same_primary_key(const struct comparison *comparison)
{
    const struct table_def *target = comparison->defs[TARGET];
    size_t same = 0;
    for (size_t i = 0; i < comparison->key_count; i++)
        for (size_t at = 0; at < target->primary_count; at++)
            same += target->primary[at] == comparison->pairs[i].at[TARGET];
    return same == comparison->defs[SOURCE]->primary_count && same == target->primary_count;
}

void
compare_columns(struct comparison *comparison)
{
    const struct table_def *source = comparison->defs[SOURCE];
    const struct table_def *target = comparison->defs[TARGET];
    comparison->pairs = wc_alloc((source->column_count + 1) * sizeof *comparison->pairs);
    for (size_t i = 0; i < source->primary_count; i++)
        add_pair(comparison, source->primary[i]);
    comparison->key_count =
        comparison->pair_count == source->primary_count ? source->primary_count : 0;
    /* A target may key a table that the source does not. */
    if (source->primary_count > 0 && !has_same_primary_key(comparison))
        report_definition(comparison, "the primary keys differ");

    for (size_t i = 0; i < source->column_count; i++)
        if (!add_pair(comparison, i) && !source->columns[i].is_virtual)
            report_definition(comparison, "the target lacks column %s", source->columns[i].name);
    for (size_t i = 0; i < target->column_count; i++)
        if (!is_paired(comparison, TARGET, i))
            report_extra_column(comparison, target->columns[i].name);
}
