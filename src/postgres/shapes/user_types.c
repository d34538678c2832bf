/* Lists the users' own types in a table, so that another database can be given the same. */
#include <stdlib.h>

#include "internal.h"

struct listing {
    struct table *table;
    const struct catalog *catalog;
    struct wc_buf types; /* struct type_def */
};

static void list_type(struct listing *listing, uint32_t oid);

static char *
spell(const struct listing *listing, uint32_t oid, int32_t typmod)
{
    struct wc_buf text = {0};
    catalog_put_type(listing->catalog, oid, &typmod, &text);
    return wc_buf_text(&text);
}

static bool
is_listed(const struct listing *listing, uint32_t oid)
{
    const struct type_def *types = (const struct type_def *)listing->types.ptr;
    for (size_t i = 0; i < listing->types.len / sizeof *types; i++)
        if (types[i].oid == oid)
            return true;
    return false;
}

static int
compare_labels(const void *left, const void *right)
{
    const struct row *const *rows[] = {left, right};
    float order[2];
    for (size_t i = 0; i < 2; i++)
        memcpy(&order[i], &(*rows[i])->n[ENUM_ORDER], sizeof order[i]);
    if (order[0] != order[1])
        return order[0] < order[1] ? -1 : 1;
    return (*rows[0])->n[ROW_PART] < (*rows[1])->n[ROW_PART] ? -1 : 1;
}

struct row_list
table_sorted_labels(struct table *table, const struct catalog *catalog, uint32_t type)
{
    struct row_list labels = catalog_parts(catalog, PG_ENUM, type);
    if (labels.count == 0)
        return labels;
    struct row **sorted = table_keep(table, wc_alloc(labels.count * sizeof *sorted));
    memcpy(sorted, labels.rows, labels.count * sizeof *sorted);
    qsort(sorted, labels.count, sizeof *sorted, compare_labels);
    return (struct row_list){.rows = sorted, .count = labels.count};
}

static void
add_members(struct listing *listing, struct row_list rows, struct type_def *type)
{
    type->members = wc_alloc(rows.count * sizeof *type->members);
    for (size_t i = 0; i < rows.count; i++) {
        const struct row *row = rows.rows[i];
        bool is_attribute = row->catalog == PG_ATTRIBUTE;
        if (is_attribute && row->n[ATTRIBUTE_DROPPED])
            continue;
        struct type_member *member = &type->members[type->member_count++];
        member->number = row->n[ROW_PART];
        member->name = wc_strdup(row->name);
        if (is_attribute) {
            list_type(listing, row->n[ATTRIBUTE_TYPE]);
            member->type =
                spell(listing, row->n[ATTRIBUTE_TYPE], (int32_t)row->n[ATTRIBUTE_TYPMOD]);
        }
    }
}

static void
add_base(struct listing *listing, uint32_t oid, struct type_def *type)
{
    list_type(listing, oid);
    type->base = spell(listing, oid, -1);
}

static void
add_insides(struct listing *listing, const struct row *row, struct type_def *type)
{
    const struct catalog *catalog = listing->catalog;
    const struct row *relation = catalog_find(catalog, PG_CLASS, row->n[TYPE_RELATION]);
    const struct row *range = catalog_find(catalog, PG_RANGE, type->oid);
    if (row->n[TYPE_KIND] == 'e') {
        type->kind = TYPE_ENUM;
        add_members(listing, table_sorted_labels(listing->table, catalog, type->oid), type);
    } else if (row->n[TYPE_KIND] == 'd') {
        type->kind = TYPE_DOMAIN;
        add_base(listing, row->n[TYPE_BASE], type);
    } else if (relation) {
        type->kind = relation->n[CLASS_KIND] == 'c' ? TYPE_COMPOSITE : TYPE_ROW;
        add_members(listing, catalog_parts(catalog, PG_ATTRIBUTE, row->n[TYPE_RELATION]), type);
    } else if (range) {
        type->kind = TYPE_RANGE;
        add_base(listing, range->n[RANGE_SUBTYPE], type);
        if (range->n[RANGE_MULTIRANGE])
            type->multirange = spell(listing, range->n[RANGE_MULTIRANGE], -1);
    }
}

static void
list_type(struct listing *listing, uint32_t oid)
{
    const struct row *row = catalog_find(listing->catalog, PG_TYPE, oid);
    if (oid < FIRST_USER_OID || !row || is_listed(listing, oid))
        return;
    uint32_t element = catalog_element(listing->catalog, row);
    if (element && (row->n[TYPE_KIND] == 'b' || row->n[TYPE_KIND] == 'm')) {
        list_type(listing, element);
        return;
    }
    const char *schema = catalog_schema_name(listing->catalog, row);
    struct type_def type = {
        .oid = oid,
        .schema = wc_strdup(schema ? schema : ""),
        .name = wc_strdup(row->name),
        .spelled = spell(listing, oid, -1),
    };
    add_insides(listing, row, &type);
    wc_buf_put(&listing->types, &type, sizeof type);
}

void
table_add_types(struct table *table, const struct catalog *catalog)
{
    struct listing listing = {.table = table, .catalog = catalog};
    struct table_def *def = &table->shape.def;
    for (size_t i = 0; i < def->column_count; i++)
        if (table->shape.columns[i].has_values)
            list_type(&listing, def->columns[i].type_oid);
    def->type_count = listing.types.len / sizeof *def->types;
    def->types = (void *)listing.types.ptr;
}
