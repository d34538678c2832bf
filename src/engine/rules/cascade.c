#include "cascade.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/json_writer.h"
#include "engine/destination.h"
#include "model/rules/ruler.h"

/* The ruling of a table with only those columns. */
static struct ruling *
rule_columns(const struct rules *rules, const char *schema, const char *name,
             const struct string_list *columns)
{
    struct table_def def = {(char *)schema, (char *)name, .column_count = columns->count,
                            .columns = wc_alloc((columns->count + 1) * sizeof *def.columns)};
    for (size_t i = 0; i < columns->count; i++)
        def.columns[i] = (struct column_def){columns->items[i], (uint16_t)(i + 1), "unknown",
                                             .native_type = "unknown"};
    struct ruling *ruling = ruling_new(rules, &def, PIN_NOTHING);
    free(def.columns);
    return ruling;
}

static bool
is_filtered_by(const struct ruling *ruling, const struct string_list *columns)
{
    for (size_t i = 0; i < ruling->filter_count; i++) {
        const struct string_list *named = &ruling->filters[i].rule->condition->columns;
        for (size_t at = 0; at < named->count * columns->count; at++)
            if (!strcasecmp(named->items[at / columns->count], columns->items[at % columns->count]))
                return true;
    }
    return false;
}

static const char *
find_fault_of_filters(const struct settings *settings, const struct foreign_keys *keys,
                      const struct foreign_key *key, const struct ruling *parent,
                      const struct ruling *child)
{
    if (parent && parent->filter_count > 0 && !settings->destination->is_database)
        return "would show the keys of rows that --where leaves out";
    if (!child || child->filter_count == 0)
        return NULL;
    for (size_t i = 0; i < keys->count; i++)
        if (strcmp(keys->at[i].parent, key->table) == 0)
            return "goes on through rows that --where may leave out";
    bool updates = key->on_update != ACTION_NONE || key->on_delete == ACTION_SET_NULL;
    return updates && is_filtered_by(child, &key->columns) ? "changes a column that --where reads"
                                                           : NULL;
}

/* The caller frees out's names. */
static void
name_in_stream(const struct settings *settings, const char *schema, const char *name,
               struct renamed *out)
{
    if (settings->destination->is_database || !rules_rename(settings->rules, schema, name, out))
        *out = (struct renamed){wc_strdup(schema), wc_strdup(name)};
}

static bool
share_schema(const struct settings *settings, const char *schema, const struct foreign_key *key)
{
    struct renamed parent, child;
    name_in_stream(settings, schema, key->parent, &parent);
    name_in_stream(settings, schema, key->table, &child);
    bool shares = strcmp(parent.schema, child.schema) == 0;
    free(parent.schema);
    free(parent.name);
    free(child.schema);
    free(child.name);
    return shares;
}

char *
cascade_find_obstacle(const struct settings *settings, const char *schema,
                      const struct foreign_keys *keys, const struct foreign_key *key)
{
    struct ruling *parent =
        rule_columns(settings->rules, schema, key->parent, &key->parent_columns);
    struct ruling *child = rule_columns(settings->rules, schema, key->table, &key->columns);
    const char *fault = find_fault_of_filters(settings, keys, key, parent, child);
    for (size_t i = 0; i < key->columns.count; i++) {
        enum hiding hiding = ruling_hiding(parent, i);
        if (hiding != ruling_hiding(child, i) || hiding > MASKED_BY_HASH)
            fault = "has a hidden column, and only =hash on both sides keeps its rows joined";
        else if (hiding == MASKED_BY_HASH && i < key->collations.count && *key->collations.items[i])
            fault = "joins texts under a collation, though their hashes may differ";
    }
    if (!share_schema(settings, schema, key))
        fault = "joins tables that --rename puts in two schemas";
    ruling_free(parent);
    ruling_free(child);
    return fault ? wc_format("foreign key %s of %s, whose changes the binlog lacks, %s; change the "
                             "rules, make it RESTRICT, or give --ignore-cascades to go on without "
                             "those changes",
                             key->name, key->table, fault)
                 : NULL;
}

static enum wc_status
remove_obstacles(const struct settings *settings, struct cascade *cascade, struct wc_error *err)
{
    struct foreign_keys *keys = &cascade->keys;
    for (size_t i = keys->count; i-- > 0;) {
        char *obstacle =
            cascade_find_obstacle(settings, cascade->parent->schema, keys, &keys->at[i]);
        if (!obstacle)
            continue;
        wc_fail(err, WC_FAILED, "%s", obstacle);
        free(obstacle);
        if (!settings->mysql.ignore_cascades)
            return WC_FAILED;
        foreign_keys_remove(keys, i);
    }
    return WC_OK;
}

static bool
is_referred_to(const struct cascade *cascade, size_t place)
{
    const struct table_def *parent = cascade->parent;
    for (size_t i = 0; i < cascade->keys.count; i++)
        if (strcmp(cascade->keys.at[i].parent, parent->name) == 0 &&
            foreign_key_refers_to(&cascade->keys.at[i],
                                  &(struct string_list){&parent->columns[place].name, 1}))
            return true;
    return false;
}

static enum wc_status
put_rows(const struct cascade *cascade, const struct ruling *ruling, const char *name,
         const struct wf_datum *rows, struct wc_buf *out, struct wc_error *err)
{
    size_t width = cascade->parent->column_count;
    struct ruler ruler = {0};
    enum wc_status status = WC_OK;
    json_open(out, name, '[');
    for (size_t i = 0; i < cascade->row_count && status == WC_OK; i++) {
        const struct wf_datum *row = rows + i * width;
        status = ruling ? ruler_mask(&ruler, ruling, NULL, 0, &row, err) : WC_OK;
        json_open(out, NULL, '[');
        for (size_t at = 0; at < width; at++)
            if (is_referred_to(cascade, at) && row[at].form == WF_TEXT)
                json_bytes(out, NULL, row[at].bytes);
            else if (is_referred_to(cascade, at))
                json_text(out, NULL, NULL);
        json_close(out, ']');
    }
    json_close(out, ']');
    ruler_release(&ruler);
    return status;
}

static void
rename_table(const struct settings *settings, const char *schema, char **name)
{
    struct renamed renamed;
    name_in_stream(settings, schema, *name, &renamed);
    free(renamed.schema);
    free(*name);
    *name = renamed.name;
}

static void
put_parent(const struct settings *settings, const struct cascade *cascade,
           const struct ruling *ruling, struct wc_buf *out)
{
    const struct table_def *parent = cascade->parent;
    struct renamed renamed;
    name_in_stream(settings, parent->schema, parent->name, &renamed);
    json_text(out, "schema", renamed.schema);
    json_text(out, "table", renamed.name);
    free(renamed.schema);
    free(renamed.name);
    json_open(out, "columns", '[');
    for (size_t i = 0; i < parent->column_count; i++)
        if (is_referred_to(cascade, i))
            json_text(out, NULL, parent->columns[i].name);
    json_close(out, ']');
    json_open(out, "types", '[');
    for (size_t i = 0; i < parent->column_count; i++)
        if (is_referred_to(cascade, i))
            json_text(out, NULL,
                      ruling_hiding(ruling, i) == NOT_HIDDEN ? parent->columns[i].type
                                                             : "character varying(64)");
    json_close(out, ']');
}

static enum wc_status
put_cascade(const struct settings *settings, struct cascade *cascade, const struct ruling *ruling,
            struct wc_buf *out, struct wc_error *err)
{
    json_open(out, NULL, '{');
    put_parent(settings, cascade, ruling, out);
    WC_TRY(put_rows(cascade, ruling, "from", cascade->old_rows, out, err));
    if (cascade->new_rows)
        WC_TRY(put_rows(cascade, ruling, "to", cascade->new_rows, out, err));
    for (size_t i = 0; i < cascade->keys.count; i++) {
        rename_table(settings, cascade->parent->schema, &cascade->keys.at[i].table);
        rename_table(settings, cascade->parent->schema, &cascade->keys.at[i].parent);
    }
    wc_buf_puts(out, ",\"foreign_keys\":");
    foreign_keys_put(&cascade->keys, out);
    json_close(out, '}');
    return WC_OK;
}

enum wc_status
cascade_put_ruled(const struct settings *settings, struct wc_bytes json, struct wc_buf *out,
                  struct wc_error *err)
{
    struct cascade cascade;
    bool has_key = false;
    enum wc_status status = cascade_read(json, &cascade, err);
    if (status == WC_OK)
        status = remove_obstacles(settings, &cascade, err);
    for (size_t i = 0; status == WC_OK && i < cascade.parent->column_count; i++) {
        /* So that patterns take its name in any case, as they do in MySQL's rows. */
        text_replace(&cascade.parent->columns[i].native_type, cascade.parent->columns[i].type);
        has_key |= is_referred_to(&cascade, i);
    }
    if (has_key) {
        struct ruling *ruling = ruling_new(settings->rules, cascade.parent, PIN_NOTHING);
        status = put_cascade(settings, &cascade, ruling, out, err);
        ruling_free(ruling);
    }
    cascade_release(&cascade);
    return status;
}
