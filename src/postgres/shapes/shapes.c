#include <stdlib.h>
#include <uthash.h>

#include "internal.h"
#include "model/selection.h"

struct cached_table {
    uint32_t oid;
    struct table *table;
    struct table *formerly_keyed;
    UT_hash_handle hh;
};

struct wf_printer
shapes_printer(const struct catalog *catalog, const struct settings *settings)
{
    return (struct wf_printer){
        .version = catalog_facts(catalog)->version,
        .money = &catalog_facts(catalog)->money,
        .unknown_as_hex = settings->unknown_types && strcmp(settings->unknown_types, "hex") == 0,
        .object_name = catalog_put_object,
        .catalog = catalog,
    };
}

void *
table_keep(struct table *table, void *memory)
{
    return allocations_add(&table->allocations, memory);
}

char *
table_keep_buf(struct table *table, struct wc_buf *text)
{
    char *kept = table_keep(table, wc_buf_text(text));
    *text = (struct wc_buf){0};
    return kept;
}

static void
add_column(const struct shapes *shapes, struct table *table, const struct row *row,
           struct column *column)
{
    const struct catalog *catalog = shapes->config.catalog;
    struct wc_buf text = {0};
    column->number = (uint16_t)row->n[ROW_PART];
    if (row->n[ATTRIBUTE_DROPPED])
        return;
    column->name = table_keep(table, wc_strdup(row->name));
    catalog_put_identifier(catalog, row->name, &text);
    column->quoted_name = table_keep_buf(table, &text);

    int32_t typmod = (int32_t)row->n[ATTRIBUTE_TYPMOD];
    column->type_oid = row->n[ATTRIBUTE_TYPE];
    catalog_put_type(catalog, column->type_oid, NULL, &text);
    column->type_name = table_keep_buf(table, &text);
    column->typmod = catalog_put_type(catalog, column->type_oid, &typmod, &text) ? -1 : typmod;
    column->declared_type = table_keep_buf(table, &text);
    column->type = type_pool_get(table->types, catalog, column->type_oid);
    table->needs_names |= type_needs_names(column->type);

    column->not_null = row->n[ATTRIBUTE_NOT_NULL];
    column->generated = row->n[ATTRIBUTE_GENERATED] != 0;
    column->is_virtual = row->n[ATTRIBUTE_GENERATED] == 'v';
    struct wf_missing missing = type_pool_missing(table->types, catalog, row);
    column->missing = missing.text;
    column->missing_error = missing.error;
}

/* As the server chooses it: a deferrable or unfinished index identifies nothing. */
static bool
is_key(const struct row *index, const struct shape *shape)
{
    return shape->identity != IDENTITY_NOTHING && index->n[INDEX_VALID] &&
           index->n[INDEX_IMMEDIATE] &&
           index->n[shape->identity == IDENTITY_INDEX ? INDEX_IDENTITY : INDEX_PRIMARY];
}

static const struct row *
key_index(const struct catalog *catalog, const struct shape *shape)
{
    struct row_list indexes = catalog_parts(catalog, PG_INDEX, shape->oid);
    for (size_t i = 0; i < indexes.count; i++)
        if (is_key(indexes.rows[i], shape))
            return indexes.rows[i];
    return NULL;
}

size_t
index_width(const struct row *index)
{
    size_t count = index->list.len / sizeof(uint32_t);
    return index->n[INDEX_KEY_COUNT] != 0 ? WC_MIN(count, index->n[INDEX_KEY_COUNT]) : count;
}

static bool
index_has(const struct row *index, uint16_t number)
{
    for (size_t i = 0; i < index_width(index); i++)
        if (wc_load_u32(index->list.ptr + i * sizeof(uint32_t)) == number)
            return true;
    return false;
}

static void
add_key(const struct catalog *catalog, struct table *table, uint32_t identity,
        const struct row *former_index)
{
    struct shape *shape = &table->shape;
    shape->identity = identity == 'f'   ? IDENTITY_FULL
                      : identity == 'i' ? IDENTITY_INDEX
                      : identity == 'n' ? IDENTITY_NOTHING
                                        : IDENTITY_DEFAULT;
    shape->key = table_keep(table, wc_alloc(shape->column_count * sizeof *shape->key));
    const struct row *index = former_index ? former_index : key_index(catalog, shape);
    for (size_t i = 0; i < shape->column_count; i++) {
        const struct column *column = &shape->columns[i];
        if (column_has_values(column) &&
            (index ? index_has(index, column->number) : shape->identity == IDENTITY_FULL))
            shape->key[shape->key_count++] = (uint16_t)i;
    }
    shape->key_is_unique = index && shape->key_count > 0;
}

static void
add_primary(const struct catalog *catalog, struct table *table)
{
    struct shape *shape = &table->shape;
    struct row_list indexes = catalog_parts(catalog, PG_INDEX, shape->oid);
    const struct row *index = NULL;
    for (size_t i = 0; i < indexes.count; i++)
        if (indexes.rows[i]->n[INDEX_PRIMARY] && indexes.rows[i]->n[INDEX_VALID])
            index = indexes.rows[i];
    size_t width = index ? index_width(index) : 0;
    shape->primary = table_keep(table, wc_alloc(width * sizeof *shape->primary));
    for (size_t at = 0; at < width; at++) {
        uint32_t number = wc_load_u32(index->list.ptr + at * sizeof number);
        for (size_t i = 0; i < shape->column_count; i++)
            if (shape->columns[i].number == number && column_has_values(&shape->columns[i]))
                shape->primary[shape->primary_count++] = (uint16_t)i;
    }
    /* The index of a table WITH OIDS may be on that hidden column. */
    if (shape->primary_count < width)
        shape->primary_count = 0;
}

static bool
has_ancestor(const struct wc_buf *list, uint32_t oid)
{
    const struct ancestor *ancestors = (const void *)list->ptr;
    for (size_t i = 0; i < list->len / sizeof *ancestors; i++)
        if (ancestors[i].oid == oid)
            return true;
    return false;
}

/* Each once, as two parents may have one parent. */
static void
list_ancestors(const struct catalog *catalog, struct table *table, uint32_t oid, bool partitioned,
               struct wc_buf *list)
{
    struct row_list parents = catalog_parts(catalog, PG_INHERITS, oid);
    for (size_t i = 0; i < parents.count; i++) {
        const struct row *parent = catalog_find(catalog, PG_CLASS, parents.rows[i]->n[ROW_PART]);
        if (!parent || (parent->n[CLASS_KIND] == 'p') != partitioned ||
            has_ancestor(list, parent->n[ROW_OID]))
            continue;
        const char *schema = catalog_schema_name(catalog, parent);
        struct ancestor ancestor = {parent->n[ROW_OID],
                                    table_keep(table, wc_strdup(schema ? schema : "")),
                                    table_keep(table, wc_strdup(parent->name)), 0};
        wc_buf_put(list, &ancestor, sizeof ancestor);
        list_ancestors(catalog, table, ancestor.oid, partitioned, list);
    }
}

static void
add_ancestors(const struct catalog *catalog, struct table *table)
{
    struct shape *shape = &table->shape;
    struct wc_buf partitioned = {0};
    struct wc_buf inherited = {0};
    list_ancestors(catalog, table, shape->oid, true, &partitioned);
    list_ancestors(catalog, table, shape->oid, false, &inherited);
    shape->ancestors = table_keep(table, partitioned.ptr);
    shape->ancestor_count = partitioned.len / sizeof *shape->ancestors;
    shape->inherited = table_keep(table, inherited.ptr);
    shape->inherited_count = inherited.len / sizeof *shape->inherited;
    if (shape->ancestor_count > 0) {
        shape->parent_schema = shape->ancestors->schema;
        shape->parent_name = shape->ancestors->name;
    }
}

bool
is_dlq_for_target(const struct settings *settings, const struct shape *shape)
{
    size_t found = 0;
    for (size_t i = 0; i < shape->column_count && settings->target; i++) {
        const char *name = shape->columns[i].name;
        found += name && (strcmp(name, "column_types") == 0 || strcmp(name, "key_digest") == 0 ||
                          strcmp(name, "new_key_digest") == 0);
    }
    return found == 3;
}

static bool
is_captured(struct shapes *shapes, const struct shape *shape)
{
    struct table_def *names = table_def_names_from_shape(shape, &shapes->converter);
    bool captured = selection_takes(shapes->config.settings, names) &&
                    !is_dlq_for_target(shapes->config.settings, shape) &&
                    !is_repack_work_table(shapes->config.catalog, names->schema, names->name);
    table_def_free(names);
    return captured;
}

void
table_set_pattern(struct table *table)
{
    struct wc_buf text = {0};
    pattern_put_literal(&text, table->utf8_schema);
    wc_buf_putc(&text, '.');
    pattern_put_literal(&text, table->utf8_name);
    table->shape.pattern = table_keep_buf(table, &text);
    table->shape.utf8_schema = table->utf8_schema;
    table->shape.utf8_name = table->utf8_name;
}

static void
add_names(struct shapes *shapes, struct table *table, const struct row *relation)
{
    struct shape *shape = &table->shape;
    const char *schema = catalog_schema_name(shapes->config.catalog, relation);
    struct wc_buf text = {0};
    shape->schema = table_keep(table, wc_strdup(schema ? schema : ""));
    shape->name = table_keep(table, wc_strdup(relation->name));
    catalog_put_qualified(shapes->config.catalog, relation, &text);
    shape->quoted_name = table_keep_buf(table, &text);
    shape->log_name = table_keep(table, converter_name(&shapes->converter, shape->quoted_name));

    table->utf8_schema = table_keep(table, converter_name(&shapes->converter, shape->schema));
    table->utf8_name = table_keep(table, converter_name(&shapes->converter, shape->name));
    table_set_pattern(table);
}

static struct table *
table_new(struct shapes *shapes, const struct row *relation, const struct row *former_index)
{
    struct table *table = wc_alloc(sizeof *table);
    struct shape *shape = &table->shape;
    table->holders = 1;
    table->types = shapes->types;
    table->types->holders++;
    shape->oid = relation->n[ROW_OID];
    add_names(shapes, table, relation);

    struct row_list rows = catalog_parts(shapes->config.catalog, PG_ATTRIBUTE, shape->oid);
    shape->column_count = rows.count;
    shape->columns = table_keep(table, wc_alloc(rows.count * sizeof *shape->columns));
    shape->storage = table_keep(table, wc_alloc(rows.count * sizeof *shape->storage));
    for (size_t i = 0; i < rows.count; i++) {
        const struct row *row = rows.rows[i];
        shape->storage[i] = catalog_storage(row->n[ATTRIBUTE_LEN], row->n[ATTRIBUTE_ALIGN]);
        add_column(shapes, table, row, &shape->columns[i]);
    }
    add_key(shapes->config.catalog, table, relation->n[CLASS_IDENTITY], former_index);
    add_primary(shapes->config.catalog, table);
    add_ancestors(shapes->config.catalog, table);
    table->captured = is_captured(shapes, shape);
    table_add_types(table, shapes->config.catalog);
    if (table->captured && shapes->config.choice && shapes->config.choice->format->shows_details)
        table_add_details(table, shapes->config.catalog);
    if (shapes->config.choice)
        shapes->config.choice->format->prepare(shapes->config.choice, shape);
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
    for (size_t i = 0; i < table->shape.column_count; i++)
        wc_buf_free(&table->shape.columns[i].label);
    wc_buf_free(&table->shape.label);
    allocations_free(&table->allocations);
    type_pool_release(table->types);
    table_def_free(table->def);
    free(table);
}

static void
forget_all(struct shapes *shapes)
{
    struct cached_table *cached = shapes->tables;
    HASH_CLEAR(hh, shapes->tables);
    for (struct cached_table *next; cached; cached = next) {
        next = cached->hh.next;
        table_release(cached->table);
        table_release(cached->formerly_keyed);
        free(cached);
    }
    type_pool_release(shapes->types);
    shapes->types = NULL;
}

static struct cached_table *
get_cached(struct shapes *shapes, const struct row *relation)
{
    if (!shapes->types || shapes->generation != catalog_generation(shapes->config.catalog)) {
        forget_all(shapes);
        shapes->generation = catalog_generation(shapes->config.catalog);
        shapes->types = wc_alloc(sizeof *shapes->types);
        shapes->types->holders = 1;
        shapes->types->settings = shapes->config.settings;
    }
    struct cached_table *cached;
    HASH_FIND(hh, shapes->tables, &relation->n[ROW_OID], sizeof cached->oid, cached);
    if (!cached) {
        cached = wc_alloc(sizeof *cached);
        cached->oid = relation->n[ROW_OID];
        cached->table = table_new(shapes, relation, NULL);
        HASH_ADD(hh, shapes->tables, oid, sizeof cached->oid, cached);
    }
    return cached;
}

struct table *
shapes_get(struct shapes *shapes, const struct row *relation)
{
    return get_cached(shapes, relation)->table;
}

struct table *
shapes_get_formerly_keyed(struct shapes *shapes, const struct row *relation, uint64_t *until)
{
    struct cached_table *cached = get_cached(shapes, relation);
    const struct row *index = catalog_former_key(shapes->config.catalog, cached->oid, until);
    if (!index || !is_key(index, &cached->table->shape))
        return NULL;
    if (!cached->formerly_keyed)
        cached->formerly_keyed = table_new(shapes, relation, index);
    return cached->formerly_keyed;
}

static bool
same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

/* The value for older rows goes when a rewrite stores it in them, which changes nothing. */
static bool
columns_equal(const struct column *a, const struct column *b)
{
    return same_text(a->name, b->name) && same_text(a->declared_type, b->declared_type) &&
           a->typmod == b->typmod && a->not_null == b->not_null && a->generated == b->generated;
}

bool
shapes_equal(const struct shape *a, const struct shape *b)
{
    if (!same_text(a->quoted_name, b->quoted_name) || a->identity != b->identity ||
        a->key_count != b->key_count || memcmp(a->key, b->key, a->key_count * sizeof *a->key) != 0)
        return false;
    static const struct column dropped = {0};
    for (size_t i = 0; i < WC_MAX(a->column_count, b->column_count); i++)
        if (!columns_equal(i < a->column_count ? &a->columns[i] : &dropped,
                           i < b->column_count ? &b->columns[i] : &dropped))
            return false;
    return true;
}

/* Without the values for older rows, for the same reason. */
static struct table_def *
lasting_def(const struct shape *shape)
{
    struct table_def *def = table_def_from_shape(shape, NULL);
    for (size_t i = 0; i < def->column_count; i++) {
        free(def->columns[i].missing);
        def->columns[i].missing = NULL;
        def->columns[i].missing_unknown = false;
    }
    return def;
}

bool
shapes_define_the_same(const struct shape *a, const struct shape *b)
{
    struct table_def *defs[] = {lasting_def(a), lasting_def(b)};
    bool same = table_def_equal(defs[0], defs[1]);
    table_def_free(defs[0]);
    table_def_free(defs[1]);
    return same;
}

struct shapes *
shapes_new(const struct shapes_config *config)
{
    struct shapes *shapes = wc_alloc(sizeof *shapes);
    shapes->config = *config;
    converter_open(&shapes->converter, config->encoding);
    return shapes;
}

void
shapes_free(struct shapes *shapes)
{
    if (!shapes)
        return;
    forget_all(shapes);
    converter_close(&shapes->converter);
    free(shapes);
}
