#include "mysql_columns.h"

#include <stdlib.h>

#include "sql/names.h"
#include "sql/value.h"

static bool
starts_with(const struct wf_datum *value, const char *start)
{
    return value->form == WF_TEXT && value->bytes.len >= strlen(start) &&
           memcmp(value->bytes.ptr, start, strlen(start)) == 0;
}

static struct column_def *
column_named(struct table_def *def, struct wc_bytes name)
{
    for (size_t i = 0; i < def->column_count; i++)
        if (wc_bytes_equal(wc_bytes_of(def->columns[i].name), name))
            return &def->columns[i];
    return NULL;
}

/* Having a native type is what marks a column as MySQL's. */
static void
mark(struct column_def *column)
{
    if (!column->native_type)
        column->native_type = wc_strdup(column->type);
}

bool
mysql_columns_retype(struct table_def *def, const struct members *members)
{
    bool has_changed = false;
    for (size_t i = 0; i < members->count; i++) {
        const struct member *member = &members->items[i];
        bool is_zero = starts_with(&member->value, ZERO_DATE);
        bool is_binary = starts_with(&member->value, "\\x");
        struct column_def *column = is_zero || is_binary ? column_named(def, member->name) : NULL;
        if (!column)
            continue;
        if (is_binary && (column->family == FAMILY_UUID || column_is_postgis(column)))
            column_def_set_type(column, "bytea");
        else if (!is_zero || column->native_type || !zero_date_of(column))
            continue;
        mark(column);
        has_changed = true;
    }
    return has_changed;
}

bool
mysql_columns_rename(const struct dialect *dialect, struct table_def *def,
                     const struct members *members)
{
    struct table_def named = {.columns = wc_alloc((members->count + 1) * sizeof *named.columns),
                              .column_count = members->count};
    bool has_changed = false;
    for (size_t i = 0; i < members->count; i++) {
        struct wc_bytes name = members->items[i].name;
        named.columns[i] = (struct column_def){.name = wc_format("%.*s", (int)name.len, name.ptr),
                                               .native_type = ""};
    }
    for (size_t i = 0; i < named.column_count; i++) {
        int at = column_for(dialect, &named, &named.columns[i], def);
        if (at < 0 || strcmp(def->columns[at].name, named.columns[i].name) == 0)
            continue;
        text_replace(&def->columns[at].name, named.columns[i].name);
        mark(&def->columns[at]);
        has_changed = true;
    }
    for (size_t i = 0; i < named.column_count; i++)
        free(named.columns[i].name);
    free(named.columns);
    return has_changed;
}
