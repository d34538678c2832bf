#include "table.h"

#include <stdlib.h>

#include "selection.h"

struct table *
table_new(size_t column_count)
{
    struct table *table = wc_alloc(sizeof *table);
    struct shape *shape = &table->shape;
    table->holders = 1;
    table->memory = arena_new();
    shape->def.column_count = column_count;
    shape->def.columns = wc_alloc(column_count * sizeof *shape->def.columns);
    shape->columns = table_keep(table, wc_alloc(column_count * sizeof *shape->columns));
    shape->storage = table_keep(table, wc_alloc(column_count * sizeof *shape->storage));
    for (size_t i = 0; i < column_count; i++)
        shape->columns[i] = (struct column){.def = &shape->def.columns[i], .is_dropped = true};
    return table;
}

struct table *
table_hold(struct table *table)
{
    table->holders++;
    return table;
}

void
table_release(struct table *table)
{
    if (!table || --table->holders > 0)
        return;
    for (size_t i = 0; i < table->shape.def.column_count; i++)
        wc_buf_free(&table->shape.columns[i].label);
    wc_buf_free(&table->shape.label);
    table_release((struct table *)table->shape.ruled);
    if (table->shape.ruling)
        table->free_ruling(table->shape.ruling);
    table_def_release(&table->shape.def);
    arena_release(table->memory);
    arena_release(table->shared);
    free(table);
}

void *
table_keep(struct table *table, void *memory)
{
    return arena_keep(table->memory, memory);
}

char *
table_keep_buf(struct table *table, struct wc_buf *text)
{
    char *kept = table_keep(table, wc_buf_text(text));
    *text = (struct wc_buf){0};
    return kept;
}

static const char *
in_utf8(struct table *table, struct converter *converter, const char *name)
{
    return converter && converter->needed ? table_keep(table, converter_name(converter, name))
                                          : name;
}

void
table_plan_names(struct table *table, struct wc_buf *quoted_name, struct converter *converter)
{
    struct shape *shape = &table->shape;
    shape->quoted_name = table_keep_buf(table, quoted_name);
    table->converter = converter && converter->needed ? converter : NULL;
    shape->log_name = in_utf8(table, converter, shape->quoted_name);
    shape->utf8_schema = in_utf8(table, converter, shape->def.schema);
    shape->utf8_name = in_utf8(table, converter, shape->def.name);
    shape->pattern = table_keep(table, pattern_of_table(shape->utf8_schema, shape->utf8_name));
}

struct column *
table_plan_column(struct table *table, size_t index, struct wc_buf *quoted_name,
                  const struct wf_type *type)
{
    struct column_def *def = &table->shape.def.columns[index];
    column_def_resolve_type(def, type);
    table->shape.columns[index] = (struct column){
        .def = def,
        .type = type,
        .has_values = !def->is_virtual,
        .quoted_name = table_keep_buf(table, quoted_name),
        .utf8_name = def->name,
    };
    return &table->shape.columns[index];
}

static struct wf_type *
make_type(struct table *table, const struct base_type *base)
{
    struct wf_type *type = table_keep(table, wc_alloc(sizeof *type));
    type->oid = base->oid;
    type->name = base->name ? table_keep(table, wc_strdup(base->name)) : NULL;
    type->delimiter = base->delimiter;
    type->decoder = base->decoder;
    type->storage = (struct wf_storage){(int16_t)(base->decoder ? base->decoder->len : -1), 1};
    return type;
}

static void
make_enum(struct table *table, const struct string_list *texts, struct wf_type *type)
{
    struct wf_label *labels = table_keep(table, wc_alloc(texts->count * sizeof *labels));
    for (size_t i = 0; i < texts->count; i++)
        labels[i] =
            (struct wf_label){(uint32_t)i + 1, table_keep(table, wc_strdup(texts->items[i]))};
    type->decoder = wf_decoder_find("enum_out", sizeof labels->oid);
    type->labels = labels;
    type->label_count = texts->count;
}

void
table_plan_text_column(struct table *table, size_t index)
{
    struct column_def *def = &table->shape.def.columns[index];
    struct wf_type *type = make_type(table, &def->base);
    if (def->element.name)
        type->element = make_type(table, &def->element);
    if (def->family == FAMILY_ENUM)
        make_enum(table, &def->labels, type);
    table->shape.storage[index] = type->storage;

    /* Rows that come as text have a value for each column of the definition. */
    def->is_virtual = false;
    struct wc_buf quoted = {0};
    put_identifier(def->name, &quoted);
    struct column *column = table_plan_column(table, index, &quoted, type);
    if (def->missing_unknown) {
        struct wc_error *error = table_keep(table, wc_alloc(sizeof *error));
        wc_fail(error, WC_UNSUPPORTED, "its value for older rows is not known");
        column->missing_error = error;
    }
}

struct table *
table_around(struct table_def *def)
{
    struct table *table = table_new(def->column_count);
    table_def_release(&table->shape.def);
    table->shape.def = *def;
    free(def);
    for (size_t i = 0; i < table->shape.def.column_count; i++)
        table->shape.columns[i].def = &table->shape.def.columns[i];
    return table;
}

struct table *
table_from_def(const struct table_def *def)
{
    struct table *table = table_around(table_def_copy(def));
    table->captured = true;
    if (def->key_count > 0 && !def->key_is_unique)
        table->shape.def.identity = IDENTITY_FULL;

    struct wc_buf quoted = {0};
    put_identifier(def->schema, &quoted);
    wc_buf_putc(&quoted, '.');
    put_identifier(def->name, &quoted);
    table_plan_names(table, &quoted, NULL);
    for (size_t i = 0; i < def->column_count; i++)
        table_plan_text_column(table, i);
    return table;
}
