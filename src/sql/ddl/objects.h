/*
 * The indexes, foreign keys, defaults and counters of a table, for an engine that cannot take
 * PostgreSQL's own statements for them.
 */
#ifndef WALCAP_SQL_DDL_OBJECTS_H
#define WALCAP_SQL_DDL_OBJECTS_H

#include "plan.h"

enum { MOST_OBJECT_COLUMNS = 64 };

enum object_kind { OBJECT_INDEX, OBJECT_FOREIGN_KEY, OBJECT_DEFAULT, OBJECT_COUNTER };

/* All names are the target's, and unquoted. */
struct table_object {
    enum object_kind kind;
    const char *schema;
    const char *table;
    const struct table_def *target; /* that table; NULL for an object that is to be dropped */
    const char *name;
    size_t count;
    const char *columns[MOST_OBJECT_COLUMNS];

    bool is_unique;
    bool descends[MOST_OBJECT_COLUMNS];

    const char *other_schema;
    const char *other_table;
    const char *other_columns[MOST_OBJECT_COLUMNS];
    char on_delete; /* as in pg_constraint */
    char on_update;
    bool is_deferred;

    const char *value; /* a default, in the engine's SQL */
};

/*
 * The columns of list_sql's rows, of which there is one for each column of an object, in order. The
 * kind is table, view, index, foreign key, default or counter. An index's detail is U or N for
 * unique or not, and then A or D for the column's order. A key's is on_delete and on_update.
 */
enum {
    LISTED_KIND,
    LISTED_SCHEMA,
    LISTED_TABLE,
    LISTED_NAME,
    LISTED_COLUMN,
    LISTED_DETAIL,
    LISTED_OTHER_TABLE,
    LISTED_OTHER_COLUMN
};

struct object_dialect {
    const char *list_sql[5];
    /* Each adds at most two statements. add may instead return why the engine cannot have it. */
    const char *(*add)(struct plan *plan, const struct table_object *object);
    void (*drop)(struct plan *plan, const struct table_object *object);
    /* Defaults, spelled for the types that walcap gives columns. */
    const char *now;
    const char *now_with_zone;
    const char *today;
    const char *random_uuid;
};

/* For the engines' add and drop. */

const char *object_table(struct plan *plan, const struct table_object *object);

/* The target's definition of its first column. */
const struct column_def *object_column(const struct table_object *object);

/* Whether that is an integer with which the primary key starts. */
bool object_leads_primary_key(const struct table_object *object);

void object_add_index(struct plan *plan, const struct table_object *object);

/* FOREIGN KEY (...) REFERENCES ..., with the actions. */
const char *object_references(struct plan *plan, const struct table_object *object);

#endif
