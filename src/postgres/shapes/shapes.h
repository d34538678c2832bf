/* Makes the shapes of tables from the catalog, and keeps them until it changes. */
#ifndef WALCAP_POSTGRES_SHAPES_SHAPES_H
#define WALCAP_POSTGRES_SHAPES_SHAPES_H

#include "model/rules/pins.h"
#include "model/rules/ruling.h"
#include "model/table.h"
#include "postgres/catalog/catalog.h"

/* What becomes the key of a table whose changes carry none, given that their old rows are known. */
enum stand_in_key {
    STAND_IN_NONE,
    STAND_IN_ROW,
    STAND_IN_INDEX, /* a unique index on columns that are NOT NULL, or else the whole row */
};

/* All is borrowed. */
struct shapes_config {
    const struct catalog *catalog;
    const struct settings *settings;
    const struct encoding *encoding;
    struct shape_planner planner; /* all zeros where nothing is printed */
    enum stand_in_key stand_in;
    enum pinning pinning;
    const struct pin_time *time; /* that the catalog is of; NULL for the present */
};

struct shapes;

struct shapes *shapes_new(const struct shapes_config *config);
void shapes_free(struct shapes *shapes);

/* The table is lent until the first call after the catalog changes. table_hold keeps it longer. */
struct table *shapes_get(struct shapes *shapes, const struct row *relation);

/* Likewise, with the key of catalog_former_key, which sets *until. NULL if it had none. */
struct table *shapes_get_formerly_keyed(struct shapes *shapes, const struct row *relation,
                                        uint64_t *until);

/* How the catalog's values are printed under those settings; err is left to set. */
struct wf_printer shapes_printer(const struct catalog *catalog, const struct settings *settings);

/* Whether it is a table or materialized view of the users', and not temporary. */
bool relation_holds_rows(const struct row *relation);

/* Whether the server logs no key for its updates and deletes. */
bool relation_lacks_identity(const struct catalog *catalog, const struct row *relation);

/* Such a table's rows are in the WAL only if its access method logs them as heap does. */
bool relation_is_not_heap(const struct row *relation);

#define NOT_HEAP_WARNING "has another access method than heap, so its rows may not be in the WAL"

/* Whether pg_repack made the table of that name, to rebuild another one. */
bool is_repack_work_table(const struct catalog *catalog, const char *schema, const char *name);

/* A type in it, at any depth, that has no decoder; else NULL. */
const struct wf_type *type_without_decoder(const struct wf_type *type);

#endif
