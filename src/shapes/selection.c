/* Which tables are captured. */
#include <fnmatch.h>
#include <stdlib.h>

#include "internal.h"

bool
relation_holds_rows(const struct row *relation)
{
    bool system =
        relation->n[ROW_NAMESPACE] == PG_CATALOG_OID && relation->n[ROW_OID] < FIRST_USER_OID;
    return (relation->n[CLASS_KIND] == 'r' || relation->n[CLASS_KIND] == 'm') &&
           relation->n[CLASS_PERSISTENCE] != 't' && !system;
}

bool
relation_is_not_heap(const struct row *relation)
{
    enum { HEAP_OID = 2 }; /* before 12 a table has 0 */
    return relation->n[CLASS_ACCESS_METHOD] != 0 && relation->n[CLASS_ACCESS_METHOD] != HEAP_OID;
}

bool
relation_is_reserved(const struct catalog *catalog, const struct row *relation)
{
    const char *schema = catalog_schema_name(catalog, relation);
    return fnmatch("bus_push_*", relation->name, 0) == 0 && schema && strcmp(schema, "public") == 0;
}

void
selection_put_literal(struct wc_buf *out, const char *name)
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

bool
shapes_match(struct shapes *shapes, const struct row *relation, const char *pattern)
{
    const struct catalog *catalog = shapes->config.catalog;
    const char *raw_schema = catalog_schema_name(catalog, relation);
    char *schema = converter_name(&shapes->converter, raw_schema ? raw_schema : "");
    char *name = converter_name(&shapes->converter, relation->name);
    bool match = pattern_matches(pattern, schema, name);
    free(schema);
    free(name);

    struct row_list parents = catalog_parts(catalog, PG_INHERITS, relation->n[ROW_OID]);
    for (size_t i = 0; i < parents.count && !match; i++) {
        const struct row *parent = catalog_find(catalog, PG_CLASS, parents.rows[i]->n[ROW_PART]);
        match = parent && shapes_match(shapes, parent, pattern);
    }
    return match;
}

static bool
any_matches(struct shapes *shapes, const struct row *relation, const struct string_list *patterns)
{
    for (size_t i = 0; i < patterns->count; i++)
        if (shapes_match(shapes, relation, patterns->items[i]))
            return true;
    return false;
}

bool
selection_includes(struct shapes *shapes, const struct row *relation)
{
    const struct settings *settings = shapes->config.settings;
    return !relation_is_reserved(shapes->config.catalog, relation) &&
           (settings->tables.count == 0 || any_matches(shapes, relation, &settings->tables)) &&
           !any_matches(shapes, relation, &settings->exclude_tables);
}
