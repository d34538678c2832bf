/* What a table has besides its columns and primary key, on a source that is not PostgreSQL. */
#ifndef WALCAP_SQL_DDL_SOURCE_OBJECTS_H
#define WALCAP_SQL_DDL_SOURCE_OBJECTS_H

#include "plan.h"

enum { MOST_KEY_PARTS = 32 };

enum default_kind {
    DEFAULT_NONE,
    DEFAULT_VALUE,
    DEFAULT_COUNTER,
    DEFAULT_NOW,
    DEFAULT_UTC_NOW,
    DEFAULT_TODAY,
    DEFAULT_UUID,
};

struct source_column {
    enum default_kind default_kind;
    struct wc_bytes value; /* PostgreSQL's text for it */
    const char *comment;   /* empty for none, as all comments here are */
};

enum index_kind { PLAIN_INDEX, UNIQUE_INDEX, FULLTEXT_INDEX, SPATIAL_INDEX };

struct source_index {
    const char *name;
    enum index_kind kind;
    const char *comment;
    size_t count;
    struct index_part {
        size_t column; /* in the table's definition */
        long prefix;   /* how many characters or bytes of it; 0 for all */
        bool descends;
    } parts[MOST_KEY_PARTS];
};

struct source_foreign_key {
    const char *name;
    size_t count;
    const char *columns[MOST_KEY_PARTS];
    const char *other_schema;
    const char *other_table;
    const char *other_columns[MOST_KEY_PARTS];
    char on_delete; /* as in pg_constraint */
    char on_update;
};

/* The plan that read it owns all of it. */
struct source_objects {
    const char *comment;
    const char *next_number;       /* of its counter; empty without one */
    struct source_column *columns; /* one for each of the definition's */
    size_t index_count;
    struct source_index *indexes;
    size_t foreign_key_count;
    struct source_foreign_key *foreign_keys;
    const char *others; /* names all else that it has, with commas between; NULL for nothing */
};

/* The plans' db is the source. */
struct object_reader {
    void (*read_table)(struct plan *plan, const struct table_def *table,
                       struct source_objects *out);
    /* Gives kind and name of what belongs to no table, such as views and routines. */
    const char *others_sql;
};

#endif
