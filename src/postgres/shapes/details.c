/* What the formats of other programs print of a column, beyond its name and type. */
#include <stdlib.h>

#include "internal.h"

static const char *
keep_type(struct table *table, const struct catalog *catalog, uint32_t oid, uint32_t typmod)
{
    struct wc_buf text = {0};
    put_full_type(catalog, oid, (int32_t)typmod, &text);
    return table_keep_buf(table, &text);
}

static const char *
keep_typname(struct table *table, const struct catalog *catalog, uint32_t oid)
{
    const struct row *type = catalog_find(catalog, PG_TYPE, oid);
    return type ? table_keep(table, wc_strdup(type->name)) : "???";
}

static void
add_domains(struct table *table, const struct catalog *catalog, uint32_t oid,
            struct column_details *details)
{
    const struct row *type = catalog_find(catalog, PG_TYPE, oid);
    details->domain_not_null = type && type->n[TYPE_NOT_NULL];
    while (type && type->n[TYPE_KIND] == 'd') {
        details->root_type = keep_type(table, catalog, type->n[TYPE_BASE], type->n[TYPE_TYPMOD]);
        if (!details->domain_base) {
            details->domain_base = details->root_type;
            details->domain_base_oid = type->n[TYPE_BASE];
            details->domain_base_typname = keep_typname(table, catalog, type->n[TYPE_BASE]);
        }
        type = catalog_find(catalog, PG_TYPE, type->n[TYPE_BASE]);
    }
}

static const char *
keep_labels(struct table *table, const struct catalog *catalog, const struct wf_type *type)
{
    struct row_list labels =
        table_sorted_labels(table, catalog, type->element ? type->element->oid : type->oid);
    if (labels.count == 0)
        return NULL;
    struct wc_buf text = {0};
    for (size_t i = 0; i < labels.count; i++)
        wc_buf_printf(&text, "%s%s", i ? "," : "", labels.rows[i]->name);
    return table_keep_buf(table, &text);
}

static void
add_default(struct table *table, struct type_pool *pool, const struct catalog *catalog,
            const struct column *column, struct column_details *details)
{
    struct row key = {.catalog = PG_ATTRDEF, .n = {table->shape.def.oid, column->def->number}};
    const struct row *stored = catalog_find_key(catalog, &key);
    if (!stored || column->def->generated)
        return;
    struct wc_buf text = {0};
    if (put_expression(pool, catalog, (const char *)stored->value.ptr, &text))
        details->default_text = table_keep_buf(table, &text);
    else
        details->gap = "its default is an expression that walcap cannot print";
    wc_buf_free(&text);
}

/* From 1; 0 if the index lacks that column. Number 0 stands for an expression. */
static uint16_t
place_in(const struct row *index, uint16_t number)
{
    for (size_t i = 0; index && i < index_width(index); i++)
        if (wc_load_u32(index->list.ptr + i * sizeof(uint32_t)) == number)
            return (uint16_t)(i + 1);
    return 0;
}

struct indexes {
    const struct row *first_unique;
    const struct row *deferrable_primary;
};

static struct indexes
find_indexes(const struct catalog *catalog, uint32_t table)
{
    struct indexes found = {0};
    const char *first_name = NULL;
    struct row_list all = catalog_parts(catalog, PG_INDEX, table);
    for (size_t i = 0; i < all.count; i++) {
        const struct row *index = all.rows[i];
        const struct row *relation = catalog_find(catalog, PG_CLASS, index->n[ROW_PART]);
        if (index->n[INDEX_PRIMARY] && !index->n[INDEX_IMMEDIATE])
            found.deferrable_primary = index;
        if (relation && index->n[INDEX_UNIQUE] && index->n[INDEX_VALID] && !place_in(index, 0) &&
            (!first_name || strcmp(relation->name, first_name) < 0)) {
            found.first_unique = index;
            first_name = relation->name;
        }
    }
    return found;
}

void
table_add_details(struct table *table, struct type_pool *pool, const struct catalog *catalog)
{
    struct shape *shape = &table->shape;
    struct row_list rows = catalog_parts(catalog, PG_ATTRIBUTE, shape->def.oid);
    struct column_details *all = table_keep(table, wc_alloc(rows.count * sizeof *all));
    struct indexes indexes = find_indexes(catalog, shape->def.oid);
    for (size_t i = 0; i < rows.count; i++) {
        struct column *column = &shape->columns[i];
        struct column_details *details = &all[i];
        if (column->is_dropped)
            continue;
        column->details = details;
        details->full_type = details->root_type =
            keep_type(table, catalog, column->def->type_oid, rows.rows[i]->n[ATTRIBUTE_TYPMOD]);
        details->typname = keep_typname(table, catalog, column->def->type_oid);
        details->labels = keep_labels(table, catalog, column->type);
        details->in_deferrable_primary = place_in(indexes.deferrable_primary, column->def->number);
        details->unique_place = place_in(indexes.first_unique, column->def->number);
        add_domains(table, catalog, column->def->type_oid, details);
        add_default(table, pool, catalog, column, details);
    }
}
