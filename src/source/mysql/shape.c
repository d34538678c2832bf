#include "shape.h"

struct table_def *
shape_new(const char *database, const char *name)
{
    struct table_def *def = wc_alloc(sizeof *def);
    def->schema = wc_strdup(database);
    def->name = wc_strdup(name);
    return def;
}

struct column_def *
shape_add_column(struct table_def *def, const char *name)
{
    def->columns = wc_realloc(def->columns, (def->column_count + 1) * sizeof *def->columns);
    struct column_def *column = &def->columns[def->column_count++];
    *column = (struct column_def){.name = wc_strdup(name), .number = (uint16_t)def->column_count};
    column_def_set_type(column, "unknown");
    return column;
}

void
shape_set_key(struct table_def *def, const uint16_t *primary, size_t count)
{
    def->key_is_unique = count > 0;
    def->primary_count = count;
    def->key_count = count > 0 ? count : def->column_count;
    def->primary = wc_alloc((count + 1) * sizeof *def->primary);
    def->key = wc_alloc((def->key_count + 1) * sizeof *def->key);
    for (size_t i = 0; i < def->key_count; i++)
        def->key[i] = count > 0 ? primary[i] : (uint16_t)i;
    memcpy(def->primary, def->key, count * sizeof *def->primary);
    for (size_t i = 0; i < count; i++)
        def->columns[primary[i]].not_null = true;
}

void
shape_put_labels(const struct string_list *labels, struct wc_buf *out)
{
    wc_buf_putc(out, '(');
    for (size_t i = 0; i < labels->count; i++) {
        wc_buf_puts(out, i > 0 ? ",'" : "'");
        for (const char *at = labels->items[i]; *at; at++) {
            if (*at == '\'' || *at == '\\')
                wc_buf_putc(out, *at);
            wc_buf_putc(out, *at);
        }
        wc_buf_putc(out, '\'');
    }
    wc_buf_putc(out, ')');
}
