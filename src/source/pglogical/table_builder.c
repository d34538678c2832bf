#include "table_builder.h"

#include <stdlib.h>
#include <uthash.h>

#include "format/format.h"
#include "model/selection.h"
#include "postgres/shapes/shapes.h"

/* A relation that exists only in our copy of the catalog, to have any columns' types spelled. */
static const uint32_t PATTERN_OID = UINT32_MAX;

struct noted_type {
    uint32_t oid;
    char *name;
    UT_hash_handle hh;
};

struct table_builder {
    struct publisher *publisher;
    struct feed *feed;
    struct converter *converter;
    struct catalog *catalog;
    struct shapes *shapes;
    struct noted_type *types;
};

struct table_builder *
table_builder_new(struct publisher *publisher, struct feed *feed, struct converter *converter)
{
    struct table_builder *table_builder = wc_alloc(sizeof *table_builder);
    *table_builder =
        (struct table_builder){.publisher = publisher, .feed = feed, .converter = converter};
    return table_builder;
}

static void
forget_catalog(struct table_builder *table_builder)
{
    shapes_free(table_builder->shapes);
    if (table_builder->catalog)
        catalog_free(table_builder->catalog);
    table_builder->shapes = NULL;
    table_builder->catalog = NULL;
}

void
table_builder_free(struct table_builder *table_builder)
{
    if (!table_builder)
        return;
    struct noted_type *type = table_builder->types;
    HASH_CLEAR(hh, table_builder->types);
    for (struct noted_type *next; type; type = next) {
        next = type->hh.next;
        free(type->name);
        free(type);
    }
    forget_catalog(table_builder);
    free(table_builder);
}

void
table_builder_note_type(struct table_builder *table_builder, const struct pgoutput_message *type)
{
    struct noted_type *noted;
    HASH_FIND(hh, table_builder->types, &type->oid, sizeof type->oid, noted);
    if (!noted) {
        noted = wc_alloc(sizeof *noted);
        noted->oid = type->oid;
        HASH_ADD(hh, table_builder->types, oid, sizeof noted->oid, noted);
    }
    struct wc_buf name = {0};
    if (*type->schema && strcmp(type->schema, "public") != 0) {
        put_identifier(type->schema, &name);
        wc_buf_putc(&name, '.');
    }
    if (*type->schema)
        put_identifier(type->name, &name);
    else
        wc_buf_puts(&name, type->name);
    free(noted->name);
    noted->name = wc_buf_text(&name);
}

/* Such a format needs the catalog's own shapes, which have their text in the database's encoding.
 */
static bool
wants_details(const struct table_builder *table_builder)
{
    return table_builder->feed && feed_format(table_builder->feed)->format->shows_details &&
           !table_builder->converter->needed;
}

enum wc_status
table_builder_read_catalog(struct table_builder *table_builder, struct wc_error *err)
{
    struct publisher *publisher = table_builder->publisher;
    struct pg *source = &publisher->source;
    bool details = wants_details(table_builder);
    bool hides = rules_hide(publisher->settings->rules);
    forget_catalog(table_builder);
    WC_TRY(catalog_snapshot(source, &publisher->server,
                            details || hides ? CATALOG_WHOLE : CATALOG_OUTLINE,
                            &table_builder->catalog, err));
    table_builder->shapes = shapes_new(&(struct shapes_config){
        table_builder->catalog, publisher->settings, table_builder->converter->encoding,
        format_planner(details ? feed_format(table_builder->feed) : NULL), STAND_IN_NONE,
        .pinning = PIN_NOTHING});
    return WC_OK;
}

static void
apply_pattern(struct catalog *catalog, const struct layout *layout, bool add)
{
    for (size_t i = 0; i < layout->count; i++) {
        const struct layout_column *column = &layout->columns[i];
        struct row row = {
            .catalog = PG_ATTRIBUTE,
            .name = "column",
            .n = {[ROW_OID] = PATTERN_OID,
                  [ROW_PART] = column->number,
                  [ATTRIBUTE_TYPE] = column->type,
                  [ATTRIBUTE_TYPMOD] = (uint32_t)column->typmod,
                  [ATTRIBUTE_NOT_NULL] = (column->flags & COLUMN_NOT_NULL) != 0,
                  [ATTRIBUTE_GENERATED] = column->flags & COLUMN_GENERATED ? 's' : 0},
        };
        catalog_apply(catalog, add ? NULL : &row, add ? &row : NULL);
    }
}

static struct table_def *
spell_columns(struct table_builder *table_builder, const struct layout *layout)
{
    const struct row pattern = {
        .catalog = PG_CLASS,
        .name = "pattern",
        .n = {[ROW_OID] = PATTERN_OID, [ROW_NAMESPACE] = PG_CATALOG_OID, [CLASS_KIND] = 'r'},
    };
    catalog_apply(table_builder->catalog, NULL, &pattern);
    apply_pattern(table_builder->catalog, layout, true);
    struct table *table = shapes_get(table_builder->shapes, &pattern);
    struct table_def *def = table_def_from_shape(&table->shape, table_builder->converter);
    apply_pattern(table_builder->catalog, layout, false);
    catalog_apply(table_builder->catalog, &pattern, NULL);
    return def;
}

static void
replace(char **text, const char *with)
{
    free(*text);
    *text = with ? wc_strdup(with) : NULL;
}

static void
set_keys(struct table_def *def, const struct layout *layout)
{
    bool key_is_primary = true;
    def->key = wc_realloc(def->key, (layout->count + 1) * sizeof *def->key);
    def->primary = wc_realloc(def->primary, (layout->count + 1) * sizeof *def->primary);
    for (size_t i = 0; i < layout->count; i++) {
        if (layout->columns[i].flags & COLUMN_IN_KEY) {
            def->key[def->key_count++] = (uint16_t)i;
            key_is_primary &= layout->columns[i].primary_place != 0 &&
                              !(layout->columns[i].flags & COLUMN_DEFERRABLE);
        }
    }
    for (bool found = true; found; def->primary_count += found) {
        size_t i = 0;
        while (i < layout->count && layout->columns[i].primary_place != def->primary_count + 1)
            i++;
        def->primary[def->primary_count] = (uint16_t)i;
        found = i < layout->count;
    }
    def->identity = layout->identity;
    def->key_is_unique =
        def->key_count > 0 && (layout->identity != IDENTITY_FULL || key_is_primary);
}

static struct table_def *
define(struct table_builder *table_builder, const struct layout *layout)
{
    struct table_def *def = spell_columns(table_builder, layout);
    def->oid = layout->oid;
    replace(&def->schema, layout->schema);
    replace(&def->name, layout->name);
    replace(&def->parent_schema, layout->parent_schema);
    replace(&def->parent_name, layout->parent_name);
    for (size_t i = 0; i < layout->count; i++) {
        const struct layout_column *column = &layout->columns[i];
        struct noted_type *noted;
        replace(&def->columns[i].name, column->name);
        replace(&def->columns[i].missing, column->missing);
        if (catalog_find(table_builder->catalog, PG_TYPE, column->type))
            continue;
        HASH_FIND(hh, table_builder->types, &column->type, sizeof column->type, noted);
        column_def_set_type(&def->columns[i], noted ? noted->name : "text");
        def->columns[i].type_oid = column->type;
    }
    set_keys(def, layout);
    return def;
}

/* Gives def the ancestors that the table has now, and tells whether they are then alike. */
static bool
compare_with_present(struct table_builder *table_builder, const struct table *table,
                     struct table_def *def)
{
    struct table_def *own = table_def_from_shape(&table->shape, table_builder->converter);
    struct table_def *spare = table_def_copy(own);
    if (def->parent_name && own->parent_name) {
        free(def->ancestors);
        def->ancestors = spare->ancestors;
        def->ancestor_count = spare->ancestor_count;
        spare->ancestors = NULL;
        spare->ancestor_count = 0;
    }
    free(def->inherited);
    def->inherited = spare->inherited;
    def->inherited_count = spare->inherited_count;
    spare->inherited = NULL;
    spare->inherited_count = 0;
    bool same = table_def_equal(own, def);
    table_def_free(spare);
    table_def_free(own);
    return same;
}

/* Sets *alike to the catalog's own table, if that is the same. */
static struct table_def *
define_with_parents(struct table_builder *table_builder, const struct layout *layout,
                    struct table **alike)
{
    struct table_def *def = define(table_builder, layout);
    const struct row *relation = catalog_find(table_builder->catalog, PG_CLASS, layout->oid);
    struct table *present = relation ? shapes_get(table_builder->shapes, relation) : NULL;
    *alike = present && compare_with_present(table_builder, present, def) ? present : NULL;
    return def;
}

struct table_def *
table_builder_define(struct table_builder *table_builder, const struct layout *layout)
{
    struct table *alike;
    return define_with_parents(table_builder, layout, &alike);
}

bool
table_builder_is_repacks(const struct table_builder *table_builder, const struct table_def *def)
{
    return is_repack_work_table(table_builder->catalog, def->schema, def->name);
}

bool
table_builder_captures(const struct table_builder *table_builder, const struct table_def *def)
{
    const struct settings *settings = table_builder->publisher->settings;
    return selection_takes(settings, def) && !is_dlq_for_target(settings, def) &&
           !table_builder_is_repacks(table_builder, def);
}

/* The catalog's table got its ruling with the sight, and a pin may have come since. */
static bool
has_new_pins(const struct table_builder *table_builder, const struct table *table,
             const struct table_def *def)
{
    struct ruling *ruling = ruling_new(table_builder->publisher->settings->rules, def, PIN_ALL);
    const struct ruling *own = table->shape.ruling;
    bool differs = (own ? own->filter_count : 0) != (ruling ? ruling->filter_count : 0);
    for (size_t i = 0, place = 0; i < table->shape.def.column_count; i++)
        if (table->shape.columns[i].has_values)
            differs |= ruling_hiding(own, i) != ruling_hiding(ruling, place++);
    ruling_free(ruling);
    return differs;
}

struct table *
table_builder_make(struct table_builder *table_builder, const struct layout *layout)
{
    struct table *alike;
    struct table_def *def = define_with_parents(table_builder, layout, &alike);
    struct table *table =
        alike && wants_details(table_builder) && !has_new_pins(table_builder, alike, def)
            ? table_hold(alike)
            : feed_table(table_builder->feed, def);
    table->captured &= !table_builder_is_repacks(table_builder, def);
    table_def_free(def);
    return table;
}
