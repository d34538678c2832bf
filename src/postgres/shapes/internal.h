#ifndef WALCAP_POSTGRES_SHAPES_INTERNAL_H
#define WALCAP_POSTGRES_SHAPES_INTERNAL_H

#include "shapes.h"

/* The types as of one state of the catalog. The tables of that time hold its memory. */
struct type_pool {
    const struct settings *settings;
    struct pooled_type *types;
    struct arena *memory;
};

/* Sets the shape's types from its columns. */
void table_add_types(struct table *table, const struct catalog *catalog);

/* An enum's rows in the order of its values. The table owns the list. */
struct row_list table_sorted_labels(struct table *table, const struct catalog *catalog,
                                    uint32_t type);

/* Sets each column's details. */
void table_add_details(struct table *table, struct type_pool *pool, const struct catalog *catalog);

/* As format_type, with the modifiers of the extensions that walcap decodes too. */
void put_full_type(const struct catalog *catalog, uint32_t oid, int32_t typmod, struct wc_buf *out);

/* Prints a stored expression as pg_get_expr does. False if it has a part that is not known here. */
WC_MUST_CHECK bool put_expression(struct type_pool *pool, const struct catalog *catalog,
                                  const char *tree, struct wc_buf *out);

/* Whether the index is the table's replica identity. A deferrable or unfinished one never is. */
bool index_is_identity(const struct row *index, const struct row *relation);

/* keys.c: each needs the shape's columns. former_index stands in for the identity, unless NULL. */
void table_add_key(struct table *table, const struct shapes_config *config,
                   const struct row *relation, const struct row *former_index);
void table_add_primary(struct table *table, const struct catalog *catalog);

/* The number of key columns, without those of INCLUDE. */
size_t index_width(const struct row *index);

const struct wf_type *type_pool_get(struct type_pool *pool, const struct catalog *catalog,
                                    uint32_t oid);

/* What the column has in rows that are older than it. */
struct wf_missing type_pool_missing(struct type_pool *pool, const struct catalog *catalog,
                                    const struct row *column);

/* Forgets the types, and leaves memory NULL. */
void type_pool_release(struct type_pool *pool);

bool type_needs_names(const struct wf_type *type);

#endif
