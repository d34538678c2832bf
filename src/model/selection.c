#include "selection.h"

#include <ctype.h>
#include <fnmatch.h>
#include <regex.h>
#include <stdlib.h>

#include "base/files.h"
#include "own_tables.h"

void
pattern_put_literal(struct wc_buf *out, const char *name)
{
    for (; *name; name++) {
        if (strchr("*?[\\", *name))
            wc_buf_putc(out, '\\');
        wc_buf_putc(out, *name);
    }
}

/* Names can have dots of their own, so any dot of the pattern may be the one between them. */
bool
pattern_matches(const char *pattern, const char *schema, const char *name)
{
    if (!strchr(pattern, '.'))
        return fnmatch(pattern, name, 0) == 0;
    char *halves = wc_strdup(pattern);
    bool match = false;
    for (char *dot = strchr(halves, '.'); dot && !match; dot = strchr(dot + 1, '.')) {
        *dot = 0;
        match = fnmatch(halves, schema, 0) == 0 && fnmatch(dot + 1, name, 0) == 0;
        *dot = '.';
    }
    free(halves);
    return match;
}

static bool
regex_finds(const char *filter, const char *text)
{
    regex_t compiled;
    if (regcomp(&compiled, filter, REG_EXTENDED | REG_NOSUB) != 0)
        return false;
    bool found = regexec(&compiled, text, 0, NULL, 0) == 0;
    regfree(&compiled);
    return found;
}

static bool
schema_filter_matches(const char *filter, const char *schema, const char *name)
{
    (void)name;
    return regex_finds(filter, schema);
}

static bool
table_filter_matches(const char *filter, const char *schema, const char *name)
{
    (void)schema;
    return regex_finds(filter, name);
}

typedef bool (*match_fn)(const char *pattern, const char *schema, const char *name);

/* Some sources know a partition's parent, but no ancestors. */
static bool
lineage_matches(match_fn matches, const char *pattern, const struct table_def *table)
{
    bool found = matches(pattern, table->schema, table->name) ||
                 (table->parent_name && matches(pattern, table->parent_schema, table->parent_name));
    for (size_t i = 0; i < table->ancestor_count && !found; i++)
        found = matches(pattern, table->ancestors[i].schema, table->ancestors[i].name);
    for (size_t i = 0; i < table->inherited_count && !found; i++)
        found = matches(pattern, table->inherited[i].schema, table->inherited[i].name);
    return found;
}

bool
selection_matches(const struct string_list *patterns, const struct table_def *table)
{
    for (size_t i = 0; i < patterns->count; i++)
        if (lineage_matches(pattern_matches, patterns->items[i], table))
            return true;
    return false;
}

bool
selection_patterns_take(const struct settings *settings, const struct table_def *table)
{
    return (settings->tables.count == 0 || selection_matches(&settings->tables, table)) &&
           !selection_matches(&settings->exclude_tables, table);
}

static bool
filters_take(const struct copy_settings *copy, const struct table_def *table)
{
    return (!copy->schema_filter ||
            lineage_matches(schema_filter_matches, copy->schema_filter, table)) &&
           (!copy->table_filter ||
            lineage_matches(table_filter_matches, copy->table_filter, table)) &&
           !(copy->table_exclusion_filter &&
             lineage_matches(table_filter_matches, copy->table_exclusion_filter, table));
}

bool
selection_takes(const struct settings *settings, const struct table_def *table)
{
    return !is_own_table(table->name) && selection_patterns_take(settings, table) &&
           filters_take(&settings->copy, table);
}

bool
selection_takes_name(const struct settings *settings, const char *schema, const char *name)
{
    return selection_takes(settings,
                           &(struct table_def){.schema = (char *)schema, .name = (char *)name});
}

bool
selection_takes_all(const struct settings *settings)
{
    const struct copy_settings *copy = &settings->copy;
    return settings->tables.count == 0 && settings->exclude_tables.count == 0 &&
           !copy->schema_filter && !copy->table_filter && !copy->table_exclusion_filter;
}

enum wc_status
selection_check_filters(const struct settings *settings, struct wc_error *err)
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

void
table_names_add(struct table_names *names, const char *schema, const char *name)
{
    string_list_add(&names->schemas, schema);
    string_list_add(&names->tables, name);
}

void
table_names_add_lineage(struct table_names *names, const struct table_def *table)
{
    table_names_add(names, table->schema, table->name);
    if (table->parent_name)
        table_names_add(names, table->parent_schema, table->parent_name);
    for (size_t i = 0; i < table->ancestor_count; i++)
        table_names_add(names, table->ancestors[i].schema, table->ancestors[i].name);
    for (size_t i = 0; i < table->inherited_count; i++)
        table_names_add(names, table->inherited[i].schema, table->inherited[i].name);
}

void
table_names_free(struct table_names *names)
{
    string_list_free(&names->schemas);
    string_list_free(&names->tables);
}

struct search {
    const struct table_names *names;
    const struct table_names *extra;
    void (*report)(void *context, const char *problem, bool is_mistake);
    void *context;
};

/* The caller frees it. */
static char *
spelled(const char *text, bool in_lower_case)
{
    char *copy = wc_strdup(text);
    for (char *at = copy; in_lower_case && *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return copy;
}

/* The index of the first name that the pattern matches, or the count of names if none does. */
static size_t
find_match(const struct table_names *names, match_fn matches, const char *pattern, bool any_case)
{
    const char *dot = strrchr(pattern, '.');
    bool drops_schema = names->in_any_schema && matches == pattern_matches && dot;
    char *wanted = spelled(drops_schema ? dot + 1 : pattern, any_case);
    size_t at = 0;
    for (bool found = false; !found && at < names->tables.count; at += !found) {
        char *schema = spelled(names->schemas.items[at], any_case);
        char *name = spelled(names->tables.items[at], any_case);
        found = matches(wanted, schema, name);
        free(schema);
        free(name);
    }
    free(wanted);
    return at;
}

static void
check_pattern(const struct search *search, const char *flag, match_fn matches, const char *pattern,
              bool excludes)
{
    const struct table_names *names = search->names;
    const struct table_names *extra = excludes ? search->extra : NULL;
    if (!pattern || find_match(names, matches, pattern, false) < names->tables.count ||
        (extra && find_match(extra, matches, pattern, false) < extra->tables.count))
        return;
    size_t near = find_match(names, matches, pattern, true);
    bool is_near = near < names->tables.count;
    struct wc_buf problem = {0};
    wc_buf_printf(&problem, "%s '%s' matches no table", flag, pattern);
    if (is_near)
        wc_buf_printf(&problem, ", though there is %s.%s", names->schemas.items[near],
                      names->tables.items[near]);
    search->report(search->context, wc_buf_text(&problem), is_near || !excludes);
    wc_buf_free(&problem);
}

void
selection_find_unmatched(const struct settings *settings, const struct table_names *names,
                         const struct table_names *extra,
                         void (*report)(void *context, const char *problem, bool is_mistake),
                         void *context)
{
    const struct search search = {names, extra, report, context};
    const struct copy_settings *copy = &settings->copy;
    for (size_t i = 0; i < settings->tables.count; i++)
        check_pattern(&search, "--table", pattern_matches, settings->tables.items[i], false);
    for (size_t i = 0; i < settings->exclude_tables.count; i++)
        check_pattern(&search, "--exclude-table", pattern_matches,
                      settings->exclude_tables.items[i], true);
    check_pattern(&search, "--schema-filter", schema_filter_matches, copy->schema_filter, false);
    check_pattern(&search, "--table-filter", table_filter_matches, copy->table_filter, false);
    check_pattern(&search, "--table-exclusion-filter", table_filter_matches,
                  copy->table_exclusion_filter, true);
}

bool
is_dlq_for_target(const struct settings *settings, const struct table_def *table)
{
    size_t found = 0;
    for (size_t i = 0; i < table->column_count && settings->target; i++) {
        const char *name = table->columns[i].name;
        found += name && (strcmp(name, "column_types") == 0 || strcmp(name, "key_digest") == 0 ||
                          strcmp(name, "new_key_digest") == 0);
    }
    return found == 3;
}

char *
pattern_of_table(const char *schema, const char *name)
{
    struct wc_buf text = {0};
    pattern_put_literal(&text, schema);
    wc_buf_putc(&text, '.');
    pattern_put_literal(&text, name);
    return wc_buf_text(&text);
}

void
pattern_put_word(struct wc_buf *out, const struct table_def *table)
{
    char *pattern = pattern_of_table(table->schema, table->name);
    shell_word_put(out, pattern);
    free(pattern);
}
