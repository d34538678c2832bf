/* Makes the shapes of tables from the catalog, and keeps them until it changes. */
#ifndef WALCAP_POSTGRES_SHAPES_SHAPES_H
#define WALCAP_POSTGRES_SHAPES_SHAPES_H

#include "format/format.h"
#include "model/definition.h"
#include "postgres/catalog/catalog.h"

/* A shape, with what the WAL source knows of it besides. For one thread. */
struct table {
    struct shape shape;
    const char *utf8_schema;
    const char *utf8_name;
    bool captured;
    bool needs_names; /* printing its values reads the catalog */
    uint64_t last_batch;
    struct table_counts *counts;

    size_t holders;
    struct type_pool *types;
    struct table_def *def; /* what it was made from, if not from a catalog */
    struct wc_buf allocations;
};

/* All is borrowed. */
struct shapes_config {
    const struct catalog *catalog;
    const struct settings *settings;
    const struct encoding *encoding;
    const struct format_choice *choice; /* NULL where nothing is printed */
};

struct shapes;

struct shapes *shapes_new(const struct shapes_config *config);
void shapes_free(struct shapes *shapes);

/* Lent until the next call after the catalog changes, or held from table_hold to table_release. */
struct table *shapes_get(struct shapes *shapes, const struct row *relation);

/* Likewise, with the key of catalog_former_key, which sets *until. NULL if it had none. */
struct table *shapes_get_formerly_keyed(struct shapes *shapes, const struct row *relation,
                                        uint64_t *until);

/*
 * A table whose values all come as WF_TEXT, with one holder. Its columns are def's, in order.
 * It borrows nothing from def. choice may be NULL.
 */
struct table *table_from_def(const struct table_def *def, const struct format_choice *choice);

struct table *table_hold(struct table *table);
void table_release(struct table *table);

/* Whether a schema change would show nothing between them. */
bool shapes_equal(const struct shape *a, const struct shape *b);

/* The same, for a format that replicates the schema. */
bool shapes_define_the_same(const struct shape *a, const struct shape *b);

/* How the catalog's values are printed under those settings; err is left to set. */
struct wf_printer shapes_printer(const struct catalog *catalog, const struct settings *settings);

/* Whether it is a table or materialized view of the users', and not temporary. */
bool relation_holds_rows(const struct row *relation);

/* Such a table's rows are in the WAL only if its access method logs them as heap does. */
bool relation_is_not_heap(const struct row *relation);

#define NOT_HEAP_WARNING "has another access method than heap, so its rows may not be in the WAL"

/* Whether pg_repack made the table of that name, to rebuild another one. */
bool is_repack_work_table(const struct catalog *catalog, const char *schema, const char *name);

/* Whether it is another node's dead-letter queue, whose rows would mix with a target's own. */
bool is_dlq_for_target(const struct settings *settings, const struct shape *shape);

/* A type in it, at any depth, that has no decoder; else NULL. */
const struct wf_type *type_without_decoder(const struct wf_type *type);

#endif
