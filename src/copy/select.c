/* Which tables a command takes, where no catalog says so. */
#include <fnmatch.h>
#include <regex.h>

#include "walcap/copy.h"

enum wc_status
copy_check_filters(const struct settings *settings, struct wc_error *err)
{
    const char *const filters[][2] = {
        {"--schema-filter", settings->copy.schema_filter},
        {"--table-filter", settings->copy.table_filter},
        {"--table-exclusion-filter", settings->copy.table_exclusion_filter},
    };
    for (size_t i = 0; i < ARRAY_LEN(filters); i++) {
        regex_t compiled;
        char cause[128];
        if (!filters[i][1])
            continue;
        int fault = regcomp(&compiled, filters[i][1], REG_EXTENDED | REG_NOSUB);
        if (fault == 0) {
            regfree(&compiled);
            continue;
        }
        regerror(fault, &compiled, cause, sizeof cause);
        return wc_fail(err, WC_USAGE,
                       "%s '%s': %s; give a POSIX extended regular expression, or use --table for "
                       "shell wildcards",
                       filters[i][0], filters[i][1], cause);
    }
    return WC_OK;
}

static bool
is_found(const char *filter, const char *name)
{
    regex_t compiled;
    if (regcomp(&compiled, filter, REG_EXTENDED | REG_NOSUB) != 0)
        return false;
    bool found = regexec(&compiled, name, 0, NULL, 0) == 0;
    regfree(&compiled);
    return found;
}

bool
copy_matches(const struct string_list *patterns, const struct table_def *def)
{
    for (size_t i = 0; i < patterns->count; i++) {
        if (pattern_matches(patterns->items[i], def->schema, def->name) ||
            (def->parent_name &&
             pattern_matches(patterns->items[i], def->parent_schema, def->parent_name)))
            return true;
        for (size_t up = 0; up < def->ancestor_count; up++)
            if (pattern_matches(patterns->items[i], def->ancestors[up].schema,
                                def->ancestors[up].name))
                return true;
    }
    return false;
}

/* A parent's name stands for its partitions, as in a pattern. */
static bool
is_found_in_family(const char *filter, const struct table_def *def)
{
    bool found = is_found(filter, def->name);
    for (size_t up = 0; up < def->ancestor_count && !found; up++)
        found = is_found(filter, def->ancestors[up].name);
    return found;
}

bool
copy_passes_filters(const struct settings *settings, const struct table_def *def)
{
    const struct copy_settings *copy = &settings->copy;
    return (!copy->schema_filter || is_found(copy->schema_filter, def->schema)) &&
           (!copy->table_filter || is_found_in_family(copy->table_filter, def)) &&
           !(copy->table_exclusion_filter && is_found_in_family(copy->table_exclusion_filter, def));
}

bool
copy_selects_def(const struct settings *settings, const struct table_def *def)
{
    return fnmatch("bus_push_*", def->name, 0) != 0 &&
           (settings->tables.count == 0 || copy_matches(&settings->tables, def)) &&
           !copy_matches(&settings->exclude_tables, def) && copy_passes_filters(settings, def);
}

bool
copy_selects(const struct settings *settings, const char *schema, const char *name)
{
    return copy_selects_def(settings,
                            &(struct table_def){.schema = (char *)schema, .name = (char *)name});
}

size_t
copy_workers(const struct settings *settings)
{
    return (size_t)(settings->copy.table_concurrency * settings->copy.export_concurrency);
}
