/* The captured tables, each as its latest table map showed it. */
#ifndef WALCAP_SOURCE_MYSQL_TABLES_H
#define WALCAP_SOURCE_MYSQL_TABLES_H

#include <uthash.h>

#include "known.h"
#include "table_map.h"

struct mapped_table {
    char *name;
    struct wc_buf columns; /* of its table map */
    struct row_metadata metadata;
    bool is_sequence;
    struct table *table; /* NULL for a sequence, and where its rows cannot be decoded for sure */
    struct mapped_table *next_retired;
    UT_hash_handle hh;
};

/* Zero it, and set upstream, feed and catalog. */
struct tables {
    struct upstream *upstream;
    struct feed *feed;
    const struct known_tables *catalog;
    struct mapped_table *by_name;
    struct mapped_table *retired;
};

/* *out lasts until mapped_tables_sweep. */
WC_MUST_CHECK enum wc_status mapped_tables_map(struct tables *tables, const struct table_map *map,
                                               const struct mapped_table **out,
                                               struct wc_error *err);

/* Whether that table's last map could not be described. */
bool mapped_tables_lack(const struct tables *tables, const char *name);

/* After DDL: the same table map may then mean something else. */
void mapped_tables_forget(struct tables *tables, const char *name);

/* Frees those that were replaced or forgotten. */
void mapped_tables_sweep(struct tables *tables);
void mapped_tables_free(struct tables *tables);

#endif
