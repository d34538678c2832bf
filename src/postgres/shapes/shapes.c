#include <stdlib.h>
#include <uthash.h>

#include "base/log.h"
#include "internal.h"
#include "model/rules/rename.h"
#include "model/selection.h"

struct cached_table {
    uint32_t oid;
    struct table *table;
    struct table *formerly_keyed;
    UT_hash_handle hh;
};

struct shapes {
    struct shapes_config config;
    struct converter converter;
    uint64_t generation;
    struct cached_table *tables;
    struct type_pool types;
    struct name_claims claims; /* under --rename; some may be of tables that are gone */
};

static void
add_column(struct shapes *shapes, struct table *table, size_t index, const struct row *row)
{
    const struct catalog *catalog = shapes->config.catalog;
    struct column_def *def = &table->shape.def.columns[index];
    table->shape.storage[index] = catalog_storage(row->n[ATTRIBUTE_LEN], row->n[ATTRIBUTE_ALIGN]);
    def->number = (uint16_t)row->n[ROW_PART];
    if (row->n[ATTRIBUTE_DROPPED])
        return;
    def->name = wc_strdup(row->name);
    def->not_null = row->n[ATTRIBUTE_NOT_NULL];
    def->generated = row->n[ATTRIBUTE_GENERATED] != 0;
    def->is_virtual = row->n[ATTRIBUTE_GENERATED] == 'v';

    struct wc_buf bare = {0};
    struct wc_buf declared = {0};
    int32_t typmod = (int32_t)row->n[ATTRIBUTE_TYPMOD];
    def->type_oid = row->n[ATTRIBUTE_TYPE];
    catalog_put_type(catalog, def->type_oid, NULL, &bare);
    def->type_name = wc_buf_text(&bare);
    def->typmod = catalog_put_type(catalog, def->type_oid, &typmod, &declared) ? -1 : typmod;
    def->type = wc_buf_text(&declared);

    struct wc_buf quoted = {0};
    catalog_put_identifier(catalog, row->name, &quoted);
    struct column *column = table_plan_column(
        table, index, &quoted, type_pool_get(&shapes->types, catalog, def->type_oid));
    if (shapes->converter.needed)
        column->utf8_name = table_keep(table, converter_name(&shapes->converter, def->name));
    table->needs_names |= type_needs_names(column->type);

    struct wf_missing missing = type_pool_missing(&shapes->types, catalog, row);
    def->missing = missing.text ? wc_strdup(missing.text) : NULL;
    def->missing_unknown = missing.error != NULL;
    column->missing_error = missing.error;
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

/* Lists each ancestor once, though two parents may share a parent. */
static void
list_ancestors(const struct catalog *catalog, uint32_t oid, bool partitioned, struct wc_buf *list)
{
    struct row_list parents = catalog_parts(catalog, PG_INHERITS, oid);
    for (size_t i = 0; i < parents.count; i++) {
        const struct row *parent = catalog_find(catalog, PG_CLASS, parents.rows[i]->n[ROW_PART]);
        if (!parent || (parent->n[CLASS_KIND] == 'p') != partitioned ||
            has_ancestor(list, parent->n[ROW_OID]))
            continue;
        const char *schema = catalog_schema_name(catalog, parent);
        struct ancestor ancestor = {parent->n[ROW_OID], wc_strdup(schema ? schema : ""),
                                    wc_strdup(parent->name), 0};
        wc_buf_put(list, &ancestor, sizeof ancestor);
        list_ancestors(catalog, ancestor.oid, partitioned, list);
    }
}

static void
add_ancestors(const struct catalog *catalog, struct table_def *def)
{
    struct wc_buf partitioned = {0};
    struct wc_buf inherited = {0};
    list_ancestors(catalog, def->oid, true, &partitioned);
    list_ancestors(catalog, def->oid, false, &inherited);
    def->ancestors = (void *)partitioned.ptr;
    def->ancestor_count = partitioned.len / sizeof *def->ancestors;
    def->inherited = (void *)inherited.ptr;
    def->inherited_count = inherited.len / sizeof *def->inherited;
    if (def->ancestor_count > 0) {
        def->parent_schema = wc_strdup(def->ancestors->schema);
        def->parent_name = wc_strdup(def->ancestors->name);
    }
}

static bool
is_captured(struct shapes *shapes, const struct shape *shape)
{
    struct table_def *converted =
        shapes->converter.needed ? table_def_from_shape(shape, &shapes->converter) : NULL;
    const struct table_def *def = converted ? converted : &shape->def;
    bool captured = selection_takes(shapes->config.settings, def) &&
                    !is_dlq_for_target(shapes->config.settings, &shape->def) &&
                    !is_repack_work_table(shapes->config.catalog, def->schema, def->name);
    table_def_free(converted);
    return captured;
}

/* Its stored tree names each column that a generated one reads. */
static void
note_inputs(const struct shapes *shapes, uint32_t table, uint16_t number)
{
    struct row key = {.catalog = PG_ATTRDEF, .n = {table, number}};
    const struct row *stored = catalog_find_key(shapes->config.catalog, &key);
    if (stored)
        pins_note_inputs(shapes->config.settings->rules->pins, table, number,
                         (const char *)stored->value.ptr);
}

/* A parent's pins tell its children which of their columns have been renamed. */
static void
rule_parents(struct shapes *shapes, uint32_t oid)
{
    struct row_list links = catalog_parts(shapes->config.catalog, PG_INHERITS, oid);
    for (size_t i = 0; i < links.count; i++) {
        const struct row *parent =
            catalog_find(shapes->config.catalog, PG_CLASS, links.rows[i]->n[ROW_PART]);
        if (parent)
            shapes_get(shapes, parent);
    }
}

/* The catalog does not have what a materialized view reads, so the source is asked. */
static void
judge_view(const struct settings *settings, struct table *view)
{
    const struct table_def *def = &view->shape.def;
    struct wc_error why;
    enum wc_status status = settings->rules->judge_view(settings, def->oid, &why);
    if (status == WC_OK)
        return;
    struct ruling *own = view->shape.ruling;
    view->shape.ruling = NULL;
    table_take_ruling(view,
                      ruling_bar(own, settings->rules, def, status == WC_MISSING ? NULL : &why));
}

static void
rule_table(struct shapes *shapes, struct table *table)
{
    pins_look_from(shapes->config.time);
    table_rule(table, shapes->config.settings->rules, &shapes->converter, shapes->config.pinning);
    pins_look_from(NULL);
}

static void
add_ruling(struct shapes *shapes, struct table *table, const struct row *relation)
{
    struct shapes_config config = shapes->config;
    struct table_def *def = &table->shape.def;
    rule_parents(shapes, def->oid);
    for (size_t i = 0; i < def->column_count; i++)
        if (def->columns[i].generated)
            note_inputs(shapes, def->oid, def->columns[i].number);
    rule_table(shapes, table);

    /* An index on a hidden column cannot stand in for a key, and the whole row always can. */
    if (table->lacks_identity && table->shape.ruling && table->shape.ruling->loses_key) {
        free(def->key);
        def->key_count = 0;
        config.stand_in = STAND_IN_ROW;
        table_add_key(table, &config, relation, NULL);
        rule_table(shapes, table);
    }
    if (table->shape.is_view && table->captured && config.pinning == PIN_ALL &&
        config.settings->rules->judge_view)
        judge_view(config.settings, table);
}

struct claiming {
    struct shapes *shapes;
    uint32_t except;
};

static void
claim_name_of_other(void *context, const struct row *relation)
{
    const struct claiming *claiming = context;
    struct shapes *shapes = claiming->shapes;
    const char *schema = catalog_schema_name(shapes->config.catalog, relation);
    if (relation->n[ROW_OID] < FIRST_USER_OID || relation->n[ROW_OID] == claiming->except ||
        !schema || !relation_holds_rows(relation))
        return;
    struct table_def def = {.oid = relation->n[ROW_OID],
                            .schema = wc_strdup(schema),
                            .name = wc_strdup(relation->name)};
    struct wc_error ignored; /* until that table has a change */
    add_ancestors(shapes->config.catalog, &def);
    if (shapes->converter.needed)
        table_def_convert(&def, &shapes->converter);
    if (selection_takes(shapes->config.settings, &def) &&
        name_claims_add(&shapes->claims, shapes->config.settings, def.schema, def.name, &ignored) !=
            WC_OK)
        log_debug("%s", ignored.message);
    table_def_release(&def);
}

/* The claims are made anew from the catalog before one of them stops a table. */
static void
claim_name(struct shapes *shapes, struct table *table)
{
    const struct settings *settings = shapes->config.settings;
    struct shape *shape = &table->shape;
    struct wc_error err;
    if (shapes->claims.items && name_claims_add(&shapes->claims, settings, shape->utf8_schema,
                                                shape->utf8_name, &err) == WC_OK)
        return;
    name_claims_release(&shapes->claims);
    catalog_each_relation(shapes->config.catalog, claim_name_of_other,
                          &(struct claiming){shapes, shape->def.oid});
    if (name_claims_add(&shapes->claims, settings, shape->utf8_schema, shape->utf8_name, &err) !=
        WC_OK)
        shape->name_error = memcpy(table_keep(table, wc_alloc(sizeof err)), &err, sizeof err);
}

static void
check_collations(const struct catalog *catalog, struct row_list columns, struct ruling *ruling)
{
    for (size_t i = 0; ruling && i < columns.count; i++) {
        const struct row *collation =
            catalog_find(catalog, PG_COLLATION, columns.rows[i]->n[ATTRIBUTE_COLLATION]);
        if (collation && collation->n[COLLATION_NONDETERMINISTIC])
            ruling_refuse_collation(ruling, i);
    }
}

static struct table *
make_table(struct shapes *shapes, const struct row *relation, const struct row *former_index)
{
    const struct catalog *catalog = shapes->config.catalog;
    struct row_list rows = catalog_parts(catalog, PG_ATTRIBUTE, relation->n[ROW_OID]);
    struct table *table = table_new(rows.count);
    table->shared = arena_hold(shapes->types.memory);

    struct table_def *def = &table->shape.def;
    const char *schema = catalog_schema_name(catalog, relation);
    struct wc_buf quoted = {0};
    table->shape.is_view = relation->n[CLASS_KIND] == 'm';
    table->shape.is_unlogged = relation->n[CLASS_PERSISTENCE] == 'u';
    def->oid = relation->n[ROW_OID];
    def->schema = wc_strdup(schema ? schema : "");
    def->name = wc_strdup(relation->name);
    catalog_put_qualified(catalog, relation, &quoted);
    table_plan_names(table, &quoted, &shapes->converter);

    for (size_t i = 0; i < rows.count; i++)
        add_column(shapes, table, i, rows.rows[i]);
    table_add_primary(table, catalog);
    table_add_key(table, &shapes->config, relation, former_index);
    add_ancestors(catalog, def);
    table_add_types(table, catalog);
    table->captured = is_captured(shapes, &table->shape);
    if (rules_hide(shapes->config.settings->rules))
        add_ruling(shapes, table, relation);
    if (table->captured && relation_holds_rows(relation) &&
        rules_have(shapes->config.settings->rules, RULE_RENAME))
        claim_name(shapes, table);
    check_collations(catalog, rows, table->shape.ruling);

    const struct shape_planner *planner = &shapes->config.planner;
    if (table->captured && planner->needs_details)
        table_add_details(table, &shapes->types, catalog);
    if (planner->prepare)
        planner->prepare(planner->context, &table->shape);
    return table;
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
    type_pool_release(&shapes->types);
}

static struct cached_table *
get_cached(struct shapes *shapes, const struct row *relation)
{
    if (!shapes->types.memory || shapes->generation != catalog_generation(shapes->config.catalog)) {
        forget_all(shapes);
        shapes->generation = catalog_generation(shapes->config.catalog);
        shapes->types.memory = arena_new();
    }
    struct cached_table *cached;
    HASH_FIND(hh, shapes->tables, &relation->n[ROW_OID], sizeof cached->oid, cached);
    if (!cached) {
        cached = wc_alloc(sizeof *cached);
        cached->oid = relation->n[ROW_OID];
        cached->table = make_table(shapes, relation, NULL);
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
    if (!index || !index_is_identity(index, relation))
        return NULL;
    if (!cached->formerly_keyed)
        cached->formerly_keyed = make_table(shapes, relation, index);
    return cached->formerly_keyed;
}

struct shapes *
shapes_new(const struct shapes_config *config)
{
    struct shapes *shapes = wc_alloc(sizeof *shapes);
    shapes->config = *config;
    shapes->types.settings = config->settings;
    converter_open(&shapes->converter, config->encoding);
    return shapes;
}

void
shapes_free(struct shapes *shapes)
{
    if (!shapes)
        return;
    forget_all(shapes);
    name_claims_release(&shapes->claims);
    converter_close(&shapes->converter);
    free(shapes);
}
