#include "touched.h"
#include <stdlib.h>

struct touched *
touched_find(const struct decoder *decoder, uint32_t oid)
{
    struct touched *touched;
    HASH_FIND(hh, decoder->touched, &oid, sizeof oid, touched);
    return touched;
}

struct touched *
touched_make(struct decoder *decoder, uint32_t oid)
{
    struct touched *touched = touched_find(decoder, oid);
    if (!touched) {
        touched = wc_alloc(sizeof *touched);
        touched->oid = oid;
        HASH_ADD(hh, decoder->touched, oid, sizeof oid, touched);
    }
    return touched;
}

uint32_t
ddl_rewrite_target(struct decoder *decoder, const struct row *relation)
{
    const struct touched *touched = touched_find(decoder, relation->n[ROW_OID]);
    return touched ? touched->rewrite_of : 0;
}

struct table *
ddl_table_now(struct decoder *decoder, uint32_t oid)
{
    const struct row *relation = catalog_find(decoder->config.catalog, PG_CLASS, oid);
    if (!relation || !relation_holds_rows(relation) || ddl_rewrite_target(decoder, relation))
        return NULL;
    return shapes_get(decoder->shapes, relation);
}

void
ddl_touch(struct decoder *decoder, uint32_t oid, bool is_new)
{
    struct touched *touched = touched_find(decoder, oid);
    if (decoder->config.choice->format->follows_plugin || (touched && touched->changed))
        return;
    struct table *before = ddl_table_now(decoder, oid);
    if (!before && !is_new)
        return;
    touched = touched_make(decoder, oid);
    touched->changed = true;
    touched->before = before ? table_hold(before) : NULL;
    field_put_u32(&decoder->changed_oids, oid);
}

struct renaming {
    struct decoder *decoder;
    const struct row *renamed; /* a schema, a parent, a type or a part of one */
};

static bool
is_renamed(const struct row *renamed, const struct row *row)
{
    if (!row)
        return false;
    return renamed->catalog == PG_NAMESPACE ? row->n[ROW_NAMESPACE] == renamed->n[ROW_OID]
                                            : row_same_key(row, renamed);
}

static void
touch_if_affected(void *context, const struct row *relation)
{
    const struct renaming *renaming = context;
    const struct catalog *catalog = renaming->decoder->config.catalog;
    if (!relation_holds_rows(relation))
        return;
    bool affected = is_renamed(renaming->renamed, relation);
    struct row_list columns = catalog_parts(catalog, PG_ATTRIBUTE, relation->n[ROW_OID]);
    for (size_t i = 0; i < columns.count && !affected; i++) {
        const struct row *type = catalog_find(catalog, PG_TYPE, columns.rows[i]->n[ATTRIBUTE_TYPE]);
        affected = is_renamed(renaming->renamed, type) ||
                   (type && is_renamed(renaming->renamed,
                                       catalog_find(catalog, PG_TYPE, type->n[TYPE_ELEMENT])));
    }
    if (affected)
        ddl_touch(renaming->decoder, relation->n[ROW_OID], false);
}

static int
compare_oids(const void *left, const void *right)
{
    uint32_t a = wc_load_u32(left), b = wc_load_u32(right);
    return (a > b) - (a < b);
}

/* The catalog's own order depends on when it was last loaded, which the output must not. */
static void
touch_each(struct decoder *decoder, void (*visit)(void *context, const struct row *relation),
           const struct row *renamed)
{
    struct wc_buf *oids = &decoder->changed_oids;
    size_t start = oids->len;
    catalog_each_relation(decoder->config.catalog, visit, &(struct renaming){decoder, renamed});
    if (oids->len > start)
        qsort(oids->ptr + start, (oids->len - start) / sizeof(uint32_t), sizeof(uint32_t),
              compare_oids);
}

static bool
descends_from(const struct catalog *catalog, uint32_t oid, uint32_t ancestor)
{
    struct row_list parents = catalog_parts(catalog, PG_INHERITS, oid);
    for (size_t i = 0; i < parents.count; i++) {
        uint32_t parent = parents.rows[i]->n[ROW_PART];
        if (parent == ancestor || descends_from(catalog, parent, ancestor))
            return true;
    }
    return false;
}

static void
touch_if_descendant(void *context, const struct row *relation)
{
    const struct renaming *renaming = context;
    if (descends_from(renaming->decoder->config.catalog, relation->n[ROW_OID],
                      renaming->renamed->n[ROW_OID]))
        ddl_touch(renaming->decoder, relation->n[ROW_OID], false);
}

/* A partition that holds rows has no children, which spares a search for each one. */
static bool
may_have_children(const struct catalog *catalog, const struct row *relation)
{
    if (relation->n[CLASS_KIND] != 'r' && relation->n[CLASS_KIND] != 'f')
        return relation->n[CLASS_KIND] == 'p';
    struct row_list parents = catalog_parts(catalog, PG_INHERITS, relation->n[ROW_OID]);
    const struct row *parent =
        parents.count > 0 ? catalog_find(catalog, PG_CLASS, parents.rows[0]->n[ROW_PART]) : NULL;
    return !parent || parent->n[CLASS_KIND] != 'p';
}

void
ddl_touch_descendants(struct decoder *decoder, uint32_t oid)
{
    const struct row *parent = catalog_find(decoder->config.catalog, PG_CLASS, oid);
    if (parent && may_have_children(decoder->config.catalog, parent))
        touch_each(decoder, touch_if_descendant, parent);
}

/* Whether row is a type's label or attribute, the type itself, or its schema. */
static bool
belongs_to(const struct row *row, const struct row *type)
{
    if (type && row->catalog == PG_ENUM)
        return row->n[ROW_OID] == type->n[ROW_OID];
    if (type && row->catalog == PG_ATTRIBUTE)
        return row->n[ROW_OID] == type->n[TYPE_RELATION];
    return is_renamed(row, type);
}

/* The test of the columns' types comes first, since it spares building a shape for most tables. */
static void
touch_if_built_on(void *context, const struct row *relation)
{
    const struct renaming *renaming = context;
    const struct catalog *catalog = renaming->decoder->config.catalog;
    struct row_list columns = catalog_parts(catalog, PG_ATTRIBUTE, relation->n[ROW_OID]);
    bool may_be = renaming->renamed->catalog == PG_NAMESPACE;
    for (size_t i = 0; i < columns.count && !may_be; i++)
        may_be = columns.rows[i]->n[ATTRIBUTE_TYPE] >= FIRST_USER_OID;
    const struct table *table =
        may_be ? ddl_table_now(renaming->decoder, relation->n[ROW_OID]) : NULL;
    bool is = false;
    for (size_t i = 0; table && i < table->shape.def.type_count; i++)
        is |= belongs_to(renaming->renamed,
                         catalog_find(catalog, PG_TYPE, table->shape.def.types[i].oid));
    for (size_t i = 0; table && i < table->shape.def.ancestor_count; i++)
        is |= is_renamed(renaming->renamed,
                         catalog_find(catalog, PG_CLASS, table->shape.def.ancestors[i].oid));
    for (size_t i = 0; table && i < table->shape.def.inherited_count; i++)
        is |= is_renamed(renaming->renamed,
                         catalog_find(catalog, PG_CLASS, table->shape.def.inherited[i].oid));
    if (is)
        ddl_touch(renaming->decoder, relation->n[ROW_OID], false);
}

void
ddl_touch_naming(struct decoder *decoder, const struct row *renamed)
{
    touch_each(decoder, touch_if_affected, renamed);
}

void
ddl_touch_built_on(struct decoder *decoder, const struct row *changed)
{
    touch_each(decoder, touch_if_built_on, changed);
}
