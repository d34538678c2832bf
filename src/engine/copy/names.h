/* The names that tables have and share on a destination, by which DDL on one can reach another. */
#ifndef WALCAP_ENGINE_COPY_NAMES_H
#define WALCAP_ENGINE_COPY_NAMES_H

#include "sql/db.h"

/* A value for each name. Zero it, and set db, which is NULL for a stream. */
struct name_map {
    const struct db *db;
    struct name_slot *slots;
};

/*
 * Each gives the place of a value, which starts as 0 and stays where it is. Tables and types have
 * their names in common, and names that are one on the destination have one place.
 */
size_t *name_map_at(struct name_map *map, const char *schema, const char *name);
size_t *name_map_at_place(struct name_map *map, struct place place); /* the destination's own */
size_t *name_map_at_oid(struct name_map *map, uint32_t oid);

/* Visits the places of the table, of its parents and of its types, by name and by OID. */
void name_map_visit(struct name_map *map, const struct table_def *def,
                    void (*visit)(void *context, size_t *place), void *context);

void name_map_release(struct name_map *map);

/* Whether they have the same names, columns, types and parents. Either may be NULL. */
bool copy_defs_agree(const struct table_def *a, const struct table_def *b);

#endif
