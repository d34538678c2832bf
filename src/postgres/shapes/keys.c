/* A table's primary key, and the key by which its changes find their rows. */
#include "internal.h"

bool
index_is_identity(const struct row *index, const struct row *relation)
{
    uint32_t identity = relation->n[CLASS_IDENTITY];
    return identity != 'n' && index->n[INDEX_VALID] && index->n[INDEX_IMMEDIATE] &&
           index->n[identity == 'i' ? INDEX_IDENTITY : INDEX_PRIMARY];
}

static const struct row *
identity_index(const struct catalog *catalog, const struct row *relation)
{
    struct row_list indexes = catalog_parts(catalog, PG_INDEX, relation->n[ROW_OID]);
    for (size_t i = 0; i < indexes.count; i++)
        if (index_is_identity(indexes.rows[i], relation))
            return indexes.rows[i];
    return NULL;
}

bool
relation_lacks_identity(const struct catalog *catalog, const struct row *relation)
{
    return relation->n[CLASS_IDENTITY] != 'f' && !identity_index(catalog, relation);
}

static bool
index_has(const struct row *index, uint16_t number)
{
    for (size_t i = 0; i < index_width(index); i++)
        if (wc_load_u32(index->list.ptr + i * sizeof(uint32_t)) == number)
            return true;
    return false;
}

static bool
tells_rows_apart(const struct shape *shape, const struct row *index)
{
    size_t found = 0;
    for (size_t i = 0; i < shape->def.column_count; i++)
        found += shape->columns[i].has_values && shape->def.columns[i].not_null &&
                 index_has(index, shape->def.columns[i].number);
    return found == index_width(index) && index->n[INDEX_UNIQUE] && index->n[INDEX_VALID] &&
           index->n[INDEX_IMMEDIATE] && (index->n[INDEX_WHOLE] || index->n[INDEX_PRIMARY]);
}

/* A table with a deferrable primary key is known by its having no unique key, so it gets none. */
static const struct row *
stand_in_index(const struct catalog *catalog, const struct shape *shape)
{
    struct row_list indexes = catalog_parts(catalog, PG_INDEX, shape->def.oid);
    for (size_t i = 0; i < indexes.count; i++)
        if ((shape->def.primary_count == 0 || indexes.rows[i]->n[INDEX_PRIMARY]) &&
            tells_rows_apart(shape, indexes.rows[i]))
            return indexes.rows[i];
    return NULL;
}

void
table_add_key(struct table *table, const struct shapes_config *config, const struct row *relation,
              const struct row *former_index)
{
    struct table_def *def = &table->shape.def;
    uint32_t identity = relation->n[CLASS_IDENTITY];
    def->identity = identity == 'f'   ? IDENTITY_FULL
                    : identity == 'i' ? IDENTITY_INDEX
                    : identity == 'n' ? IDENTITY_NOTHING
                                      : IDENTITY_DEFAULT;
    const struct row *index =
        former_index ? former_index : identity_index(config->catalog, relation);
    bool is_full = def->identity == IDENTITY_FULL;
    table->lacks_identity = !index && !is_full && config->stand_in != STAND_IN_NONE;
    if (table->lacks_identity && config->stand_in == STAND_IN_INDEX)
        index = stand_in_index(config->catalog, &table->shape);

    def->key = wc_alloc(def->column_count * sizeof *def->key);
    for (size_t i = 0; i < def->column_count; i++)
        if (table->shape.columns[i].has_values &&
            (index ? index_has(index, def->columns[i].number) : is_full || table->lacks_identity))
            def->key[def->key_count++] = (uint16_t)i;
    def->key_is_unique = index && def->key_count > 0;
}

void
table_add_primary(struct table *table, const struct catalog *catalog)
{
    struct table_def *def = &table->shape.def;
    struct row_list indexes = catalog_parts(catalog, PG_INDEX, def->oid);
    const struct row *index = NULL;
    for (size_t i = 0; i < indexes.count; i++)
        if (indexes.rows[i]->n[INDEX_PRIMARY] && indexes.rows[i]->n[INDEX_VALID])
            index = indexes.rows[i];
    size_t width = index ? index_width(index) : 0;
    def->primary = wc_alloc(width * sizeof *def->primary);
    for (size_t at = 0; at < width; at++) {
        uint32_t number = wc_load_u32(index->list.ptr + at * sizeof number);
        for (size_t i = 0; i < def->column_count; i++)
            if (def->columns[i].number == number && table->shape.columns[i].has_values)
                def->primary[def->primary_count++] = (uint16_t)i;
    }
    /* The index of a table WITH OIDS may be on that hidden column. */
    if (def->primary_count < width)
        def->primary_count = 0;
}
