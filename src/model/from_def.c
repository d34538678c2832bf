/* Makes a table of a definition, for the sources that have no catalog. */
#include "postgres/shapes/internal.h"

static struct wf_type *
make_type(struct table *table, const struct base_type *base)
{
    struct wf_type *type = table_keep(table, wc_alloc(sizeof *type));
    type->oid = base->oid;
    type->name = base->name;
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
        labels[i] = (struct wf_label){(uint32_t)i + 1, texts->items[i]};
    type->decoder = wf_decoder_find("enum_out", sizeof labels->oid);
    type->labels = labels;
    type->label_count = texts->count;
}

static struct column
make_column(struct table *table, const struct column_def *def)
{
    struct wf_type *type = make_type(table, &def->base);
    if (def->element.name)
        type->element = make_type(table, &def->element);
    if (def->family == FAMILY_ENUM)
        make_enum(table, &def->labels, type);

    struct wc_error *missing_error = NULL;
    if (def->missing_unknown) {
        missing_error = table_keep(table, wc_alloc(sizeof *missing_error));
        wc_fail(missing_error, WC_UNSUPPORTED, "its value for older rows is not known");
    }
    struct wc_buf quoted = {0};
    put_identifier(def->name, &quoted);
    return (struct column){
        .number = def->number,
        .name = def->name,
        .quoted_name = table_keep_buf(table, &quoted),
        .type_oid = def->type_oid,
        .type_name = def->type_name,
        .declared_type = def->type,
        .typmod = def->typmod,
        .native_type = def->native_type,
        .type = type,
        .not_null = def->not_null,
        .generated = def->generated,
        .missing = def->missing,
        .missing_error = missing_error,
    };
}

static void
set_names(struct table *table)
{
    struct shape *shape = &table->shape;
    shape->schema = table->utf8_schema = table->def->schema;
    shape->name = table->utf8_name = table->def->name;
    shape->parent_schema = table->def->parent_schema;
    shape->parent_name = table->def->parent_name;
    shape->ancestor_count = table->def->ancestor_count;
    shape->ancestors = table->def->ancestors;
    shape->inherited_count = table->def->inherited_count;
    shape->inherited = table->def->inherited;
    struct wc_buf text = {0};
    put_identifier(shape->schema, &text);
    wc_buf_putc(&text, '.');
    put_identifier(shape->name, &text);
    shape->quoted_name = shape->log_name = table_keep_buf(table, &text);
    table_set_pattern(table);
}

struct table *
table_from_def(const struct table_def *def, const struct format_choice *choice)
{
    struct table *table = wc_alloc(sizeof *table);
    struct shape *shape = &table->shape;
    table->holders = 1;
    table->captured = true;
    def = table->def = table_def_copy(def);
    set_names(table);

    shape->oid = def->oid;
    shape->column_count = def->column_count;
    shape->columns = table_keep(table, wc_alloc(def->column_count * sizeof *shape->columns));
    shape->storage = table_keep(table, wc_alloc(def->column_count * sizeof *shape->storage));
    for (size_t i = 0; i < def->column_count; i++) {
        shape->columns[i] = make_column(table, &def->columns[i]);
        shape->storage[i] = shape->columns[i].type->storage;
    }
    shape->identity = def->key_count > 0 && !def->key_is_unique ? IDENTITY_FULL : def->identity;
    shape->key_count = def->key_count;
    shape->key = def->key;
    shape->key_is_unique = def->key_is_unique;
    shape->primary_count = def->primary_count;
    shape->primary = def->primary;
    shape->type_count = def->type_count;
    shape->types = def->types;
    if (choice)
        choice->format->prepare(choice, shape);
    return table;
}
