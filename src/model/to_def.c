/* Makes a definition of a shape. */
#include <stdlib.h>

#include "postgres/shapes/internal.h"

static char *
in_utf8(struct converter *converter, const char *text)
{
    if (!text)
        return NULL;
    return converter ? converter_name(converter, text) : wc_strdup(text);
}

static bool
is_printed_by(const struct wf_type *type, const char *output_function)
{
    return type->decoder && strcmp(type->decoder->output_function, output_function) == 0;
}

static void
set_base(struct base_type *base, const struct wf_type *type, struct converter *converter)
{
    free(base->name);
    *base = (struct base_type){0};
    if (!type)
        return;
    base->name = in_utf8(converter, type->name);
    base->oid = type->oid;
    base->family = is_printed_by(type, "enum_out")    ? FAMILY_ENUM
                   : is_printed_by(type, "array_out") ? FAMILY_ARRAY
                                                      : family_of_oid(type->oid);
    base->decoder = type->decoder;
    base->delimiter = type->delimiter;
}

static void
set_column(struct column_def *def, const struct column *column, struct converter *converter)
{
    char *type = in_utf8(converter, column->declared_type);
    column_def_set_type(def, type);
    free(type);
    free(def->type_name);
    def->type_name = in_utf8(converter, column->type_name);
    def->type_oid = column->type_oid;
    def->typmod = column->typmod;
    set_base(&def->base, column->type, converter);
    set_base(&def->element, column->type->element, converter);
    def->family = def->base.family;
    for (size_t i = 0; i < column->type->label_count; i++) {
        char *label = in_utf8(converter, column->type->labels[i].text);
        string_list_add(&def->labels, label);
        free(label);
    }

    def->name = in_utf8(converter, column->name);
    def->number = column->number;
    def->native_type = in_utf8(converter, column->native_type);
    def->not_null = column->not_null;
    def->generated = column->generated;
    def->missing_unknown =
        column->missing_error || (column->missing && converter && converter->needed &&
                                  !converter_accepts(converter, wc_bytes_of(column->missing)));
    def->missing = def->missing_unknown ? NULL : in_utf8(converter, column->missing);
}

static void
set_type(struct type_def *def, const struct type_def *type, struct converter *converter)
{
    *def = *type;
    def->schema = in_utf8(converter, type->schema);
    def->name = in_utf8(converter, type->name);
    def->spelled = in_utf8(converter, type->spelled);
    def->base = in_utf8(converter, type->base);
    def->multirange = in_utf8(converter, type->multirange);
    def->members = wc_alloc(type->member_count * sizeof *def->members);
    for (size_t i = 0; i < type->member_count; i++)
        def->members[i] =
            (struct type_member){type->members[i].number, in_utf8(converter, type->members[i].name),
                                 in_utf8(converter, type->members[i].type)};
}

static uint16_t *
renumber(const uint16_t *indexes, size_t count, const uint16_t *places)
{
    uint16_t *renumbered = wc_alloc(count * sizeof *renumbered);
    for (size_t i = 0; i < count; i++)
        renumbered[i] = places[indexes[i]];
    return renumbered;
}

static struct ancestor *
copy_ancestors(const struct ancestor *ancestors, size_t count, struct converter *converter)
{
    struct ancestor *copies = wc_alloc(count * sizeof *copies);
    for (size_t i = 0; i < count; i++)
        copies[i] = (struct ancestor){ancestors[i].oid, in_utf8(converter, ancestors[i].schema),
                                      in_utf8(converter, ancestors[i].name), ancestors[i].link_xid};
    return copies;
}

struct table_def *
table_def_names_from_shape(const struct shape *shape, struct converter *converter)
{
    struct table_def *def = wc_alloc(sizeof *def);
    def->schema = in_utf8(converter, shape->schema);
    def->name = in_utf8(converter, shape->name);
    def->parent_schema = in_utf8(converter, shape->parent_schema);
    def->parent_name = in_utf8(converter, shape->parent_name);
    def->oid = shape->oid;
    def->ancestor_count = shape->ancestor_count;
    def->ancestors = copy_ancestors(shape->ancestors, shape->ancestor_count, converter);
    def->inherited_count = shape->inherited_count;
    def->inherited = copy_ancestors(shape->inherited, shape->inherited_count, converter);
    return def;
}

struct table_def *
table_def_from_shape(const struct shape *shape, struct converter *converter)
{
    struct table_def *def = table_def_names_from_shape(shape, converter);
    uint16_t *places = wc_alloc(shape->column_count * sizeof *places);
    def->columns = wc_alloc(shape->column_count * sizeof *def->columns);
    for (size_t i = 0; i < shape->column_count; i++) {
        places[i] = (uint16_t)def->column_count;
        if (column_has_values(&shape->columns[i]))
            set_column(&def->columns[def->column_count++], &shape->columns[i], converter);
    }
    def->identity = shape->identity;
    def->key_is_unique = shape->key_is_unique;
    def->key_count = shape->key_count;
    def->key = renumber(shape->key, shape->key_count, places);
    def->primary_count = shape->primary_count;
    def->primary = renumber(shape->primary, shape->primary_count, places);
    free(places);

    def->type_count = shape->type_count;
    def->types = wc_alloc(shape->type_count * sizeof *def->types);
    for (size_t i = 0; i < shape->type_count; i++)
        set_type(&def->types[i], &shape->types[i], converter);
    return def;
}
