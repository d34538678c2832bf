/*
 * The catalog: the tables of the database as of the reader's position, captured or not. Statements
 * keep them up to date. Each change is stored as a new generation in bus_push_layout, before the
 * cursor that names it.
 */
#ifndef WALCAP_SOURCE_MYSQL_KNOWN_H
#define WALCAP_SOURCE_MYSQL_KNOWN_H

#include <uthash.h>

#include "shape.h"
#include "upstream.h"

/* The entry of this name has the database's default character set. */
#define DATABASE_ENTRY ""

/* Of an online schema change, whose tables are not worth a copy while it runs. */
enum work { WORK_NONE, WORK_BY_NAME, WORK_OF_TOOL };

struct known_table {
    char *name;
    struct table_shape now; /* unless that is whole, the table may not exist */

    /* A stale table's changes are dropped, and its resync makes up for them. */
    bool stale;
    bool is_new;     /* the destination lacks it */
    bool vacant;     /* the source has moved it away, for another table to take its name */
    bool misfit;     /* it is stale since a table map did not fit now */
    bool cannot_fit; /* nor did the shape that the server gave then */
    enum work work;
    struct table_shape held; /* as the destination has a stale table, or as a work table began */
    struct table_shape next; /* if whole, what held is being altered to */

    int64_t waits_until_ms; /* for its resync; not stored */
    uint32_t number;
    UT_hash_handle hh;
};

/* All zeros is an empty one. */
struct known_tables {
    struct known_table *tables;
    struct wc_buf slots; /* by number: a struct slot */
    size_t first_free;
    bool changed;   /* since it was stored */
    bool has_stale; /* when it was stored */
    uint32_t epoch; /* tells the histories of one node apart */
    uint64_t generation;
};

/* NULL if there is none. */
struct known_table *known_find(const struct known_tables *catalog, const char *name);

/* Finds it or adds it, and notes that it changes. */
struct known_table *known_edit(struct known_tables *catalog, const char *name);
void known_remove(struct known_tables *catalog, struct known_table *table);

/* No table may have that name. */
void known_rename(struct known_tables *catalog, struct known_table *table, const char *name);
void known_free(struct known_tables *catalog);

/* Makes now the shape that is held, and the origin of its own columns. */
void known_table_hold(struct known_table *table);

/*
 * Loads the generation that is set. With an epoch of 0 it loads the first, if that was stored for
 * position. WC_MISSING, leaving it empty, if db has no such history.
 */
WC_MUST_CHECK enum wc_status known_load(struct known_tables *catalog, struct db *db, int64_t node,
                                        const char *position, struct wc_error *err);

/* Replaces the node's history with one that starts at position. */
WC_MUST_CHECK enum wc_status known_store_first(struct known_tables *catalog, struct db *db,
                                               int64_t node, const char *position,
                                               struct wc_error *err);

/* Stores what has changed, as the next generation. */
WC_MUST_CHECK enum wc_status known_store(struct known_tables *catalog, struct db *db, int64_t node,
                                         struct wc_error *err);

/* known_read.c */

/* Fills an empty one with what the server has now. */
WC_MUST_CHECK enum wc_status known_read(struct known_tables *catalog, struct upstream *upstream,
                                        struct wc_error *err);

/* Forgets the shapes that the other, which was read earlier, has otherwise. */
void known_keep_common(struct known_tables *catalog, const struct known_tables *earlier);

/* Of information_schema.columns: it shows a character past U+FFFF as a question mark. */
#define DOUBTFUL_LABELS_SQL                                                                        \
    "(data_type IN ('enum', 'set') AND (character_set_name = 'binary' OR LOCATE('?', "             \
    "column_type) AND character_set_name IN ('utf8mb4', 'utf16', 'utf16le', 'utf32', 'gb18030')))"

#define METADATA_REMEDY                                                                            \
    "run SET GLOBAL binlog_row_metadata = 'FULL', put that in the server's option file too"

#endif
