/* One walk names every member, for writing and for reading. What is NULL or false is left out. */
#include "definition_json.h"

#include <stdlib.h>

#include "base/json_writer.h"

enum { MOST_COLUMNS = 4096 };

struct walk {
    struct wc_buf *out; /* NULL when reading */
    yajl_val in;
    const char *broken; /* the first member that is missing or wrong */
};

static void
require(struct walk *walk, bool sound, const char *name)
{
    if (!sound && !walk->broken)
        walk->broken = name;
}

/* With no name, the value is that of an array's item. */
static yajl_val
find(const struct walk *walk, const char *name)
{
    return name ? json_get(walk->in, name, yajl_t_any) : walk->in;
}

static void
walk_text(struct walk *walk, const char *name, char **text)
{
    if (!walk->out) {
        yajl_val value = find(walk, name);
        require(walk, !value || YAJL_IS_STRING(value), name ? name : "labels");
        *text = YAJL_IS_STRING(value) ? wc_strdup(value->u.string) : NULL;
    } else if (*text) {
        json_bytes(walk->out, name, wc_bytes_of(*text));
    }
}

static void
walk_needed_text(struct walk *walk, const char *name, char **text)
{
    walk_text(walk, name, text);
    require(walk, *text, name);
}

static int64_t
walk_number(struct walk *walk, const char *name, int64_t number, int64_t least, int64_t most)
{
    if (walk->out) {
        json_integer(walk->out, name, number);
        return number;
    }
    yajl_val value = find(walk, name);
    bool sound = YAJL_IS_INTEGER(value) && value->u.number.i >= least && value->u.number.i <= most;
    require(walk, sound, name ? name : "key");
    return sound ? value->u.number.i : 0;
}

static void
walk_flag(struct walk *walk, const char *name, bool *flag)
{
    if (!walk->out) {
        yajl_val value = find(walk, name);
        *flag = YAJL_IS_TRUE(value);
    } else if (*flag) {
        json_bool(walk->out, name, true);
    }
}

/* Returns the array, which is new when reading. */
static void *
walk_array(struct walk *walk, const char *name, void *items, size_t *count, size_t size,
           void (*walk_item)(struct walk *walk, void *item))
{
    yajl_val parent = walk->in;
    yajl_val array = walk->out ? NULL : find(walk, name);
    if (!walk->out) {
        require(walk, !array || YAJL_IS_ARRAY(array), name);
        *count = YAJL_IS_ARRAY(array) ? array->u.array.len : 0;
        items = wc_alloc(*count * size);
    } else if (*count > 0) {
        json_open(walk->out, name, '[');
    }
    for (size_t i = 0; i < *count; i++) {
        walk->in = array ? array->u.array.values[i] : NULL;
        walk_item(walk, (char *)items + i * size);
    }
    if (walk->out && *count > 0)
        json_close(walk->out, ']');
    walk->in = parent;
    return items;
}

#define WALK_ARRAY(walk, name, items, count, walk_item)                                            \
    ((items) = walk_array(walk, name, items, &(count), sizeof *(items), walk_item))

static void
open_item(struct walk *walk)
{
    if (walk->out)
        json_open(walk->out, NULL, '{');
}

static void
close_item(struct walk *walk)
{
    if (walk->out)
        json_close(walk->out, '}');
}

static void
walk_label(struct walk *walk, void *item)
{
    walk_text(walk, NULL, item);
}

static void
walk_index(struct walk *walk, void *item)
{
    uint16_t *index = item;
    *index = (uint16_t)walk_number(walk, NULL, *index, 0, MOST_COLUMNS);
}

/* Reading sets the family from the type under any domains, then restores the declared type. */
static void
walk_column_type(struct walk *walk, struct column_def *column)
{
    char *type = column->type;
    char *type_name = column->type_name;
    char *base = column->base.name;
    bool is_enum = column->family == FAMILY_ENUM;
    walk_needed_text(walk, "type", &type);
    walk_needed_text(walk, "type_name", &type_name);
    walk_needed_text(walk, "base", &base);
    walk_flag(walk, "enum", &is_enum);
    if (walk->out)
        return;
    column_def_set_type(column, base ? base : "text");
    column->family = is_enum ? FAMILY_ENUM : column->family;
    column->base.family = column->family;
    free(base);
    free(column->type);
    free(column->type_name);
    column->type = type;
    column->type_name = type_name;
}

static void
walk_column(struct walk *walk, void *item)
{
    struct column_def *column = item;
    open_item(walk);
    walk_needed_text(walk, "name", &column->name);
    column->number = (uint16_t)walk_number(walk, "number", column->number, 0, UINT16_MAX);
    walk_column_type(walk, column);
    walk_text(walk, "native_type", &column->native_type);
    column->type_oid = (uint32_t)walk_number(walk, "type_oid", column->type_oid, 0, UINT32_MAX);
    column->typmod = (int32_t)walk_number(walk, "typmod", column->typmod, INT32_MIN, INT32_MAX);
    column->precision = (int32_t)walk_number(walk, "precision", column->precision, -1, INT32_MAX);
    column->scale = (int32_t)walk_number(walk, "scale", column->scale, INT16_MIN, INT16_MAX);
    WALK_ARRAY(walk, "labels", column->labels.items, column->labels.count, walk_label);
    walk_flag(walk, "not_null", &column->not_null);
    walk_flag(walk, "generated", &column->generated);
    walk_text(walk, "missing", &column->missing);
    walk_flag(walk, "missing_unknown", &column->missing_unknown);
    close_item(walk);
}

static void
walk_member(struct walk *walk, void *item)
{
    struct type_member *member = item;
    open_item(walk);
    member->number = (uint32_t)walk_number(walk, "number", member->number, 0, UINT32_MAX);
    walk_needed_text(walk, "name", &member->name);
    walk_text(walk, "type", &member->type);
    close_item(walk);
}

static void
walk_type(struct walk *walk, void *item)
{
    struct type_def *type = item;
    open_item(walk);
    type->kind = (enum type_kind)walk_number(walk, "kind", type->kind, 0, TYPE_ROW);
    type->oid = (uint32_t)walk_number(walk, "oid", type->oid, 0, UINT32_MAX);
    walk_needed_text(walk, "schema", &type->schema);
    walk_needed_text(walk, "name", &type->name);
    walk_needed_text(walk, "spelled", &type->spelled);
    walk_text(walk, "base", &type->base);
    walk_text(walk, "multirange", &type->multirange);
    WALK_ARRAY(walk, "members", type->members, type->member_count, walk_member);
    close_item(walk);
    require(walk, type->base || type->kind != TYPE_DOMAIN, "base");
    for (size_t i = 0; i < type->member_count; i++)
        require(walk, type->members[i].type || type->kind == TYPE_ENUM, "members");
}

static void
walk_ancestor(struct walk *walk, void *item)
{
    struct ancestor *ancestor = item;
    open_item(walk);
    ancestor->oid = (uint32_t)walk_number(walk, "oid", ancestor->oid, 0, UINT32_MAX);
    walk_needed_text(walk, "schema", &ancestor->schema);
    walk_needed_text(walk, "table", &ancestor->name);
    close_item(walk);
}

static void
walk_table(struct walk *walk, struct table_def *def)
{
    walk_needed_text(walk, "schema", &def->schema);
    walk_needed_text(walk, "table", &def->name);
    walk_text(walk, "parent_schema", &def->parent_schema);
    walk_text(walk, "parent_table", &def->parent_name);
    WALK_ARRAY(walk, "ancestors", def->ancestors, def->ancestor_count, walk_ancestor);
    WALK_ARRAY(walk, "inherited", def->inherited, def->inherited_count, walk_ancestor);
    def->oid = (uint32_t)walk_number(walk, "oid", def->oid, 0, UINT32_MAX);
    WALK_ARRAY(walk, "columns", def->columns, def->column_count, walk_column);
    WALK_ARRAY(walk, "key", def->key, def->key_count, walk_index);
    walk_flag(walk, "key_is_unique", &def->key_is_unique);
    WALK_ARRAY(walk, "primary", def->primary, def->primary_count, walk_index);
    def->identity =
        (enum identity)walk_number(walk, "identity", def->identity, 0, IDENTITY_NOTHING);
    WALK_ARRAY(walk, "types", def->types, def->type_count, walk_type);

    require(walk, def->column_count <= MOST_COLUMNS, "columns");
    require(walk, !def->parent_name == !def->parent_schema, "parent_table");
    for (size_t i = 0; i < def->key_count; i++)
        require(walk, def->key[i] < def->column_count, "key");
    for (size_t i = 0; i < def->primary_count; i++)
        require(walk, def->primary[i] < def->column_count, "primary");
}

void
table_def_put_json(const struct table_def *def, struct wc_buf *out)
{
    if (!def) {
        wc_buf_puts(out, "null");
        return;
    }
    struct table_def *copy = table_def_copy(def); /* The walk assigns to every member. */
    wc_buf_putc(out, '{');
    walk_table(&(struct walk){.out = out}, copy);
    wc_buf_putc(out, '}');
    table_def_free(copy);
}

enum wc_status
table_def_from_json(yajl_val json, struct table_def **out, struct wc_error *err)
{
    struct walk walk = {.in = json};
    *out = NULL;
    if (YAJL_IS_NULL(json))
        return WC_OK;
    *out = wc_alloc(sizeof **out);
    walk_table(&walk, *out);
    if (walk.broken)
        return wc_fail(err, WC_CORRUPT, "a definition's \"%s\" is missing or wrong", walk.broken);
    return WC_OK;
}
