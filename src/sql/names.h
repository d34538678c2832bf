/* What a source's tables and columns are called on a target, where that is not the same. */
#ifndef WALCAP_SQL_NAMES_H
#define WALCAP_SQL_NAMES_H

#include "db.h"

/* The node and the part of the rows of bus_push_schema that hold aliases. */
enum { ALIAS_NODE = -1 };
#define ALIAS_PART "alias"

/* It starts as the names of walcap's other indexes do, which SQLite's tables need not keep. */
#define CASCADE_INDEX_PREFIX "walcap_key_cascade_"

/*
 * name, if the engine takes one so long; else its start and a digest of all of it. The caller frees
 * the result, as it does the next two.
 */
char *name_shortened(const struct dialect *dialect, const char *name);

/* With a digest of the text that tells it from others, however short the name is. */
char *name_with_digest(const struct dialect *dialect, const char *name, const char *text);

/* The target's name for the table at a place; see places.h. */
char *db_table_for(const struct db *db, const char *schema, const char *name);

/* Has this connection take the table alias for the source's table name. */
void db_add_alias(struct db *db, const char *schema, const char *name, const char *alias);

/* Whether some table has that alias. */
bool db_is_alias(const struct db *db, const char *schema, const char *alias);

/* For db_open. */
WC_MUST_CHECK enum wc_status db_load_aliases(struct db *db, struct wc_error *err);

/* Whether found is name, or what walcap or the server makes of it where it is too long. */
bool name_fits(const struct dialect *dialect, const char *name, const char *found,
               bool ignores_case);

/* The column for a name out of a MySQL statement, which may spell it in any case; else -1. */
int column_spelled(const struct dialect *dialect, const struct table_def *table, const char *name);

/*
 * The target's column for one of the source's; else -1. One whose name only fits is taken if there
 * is no other such column, on either side.
 */
int column_for(const struct dialect *dialect, const struct table_def *source,
               const struct column_def *column, const struct table_def *target);

/* The name that a new column gets. db may be NULL. The caller frees it. */
char *column_name_for(const struct dialect *dialect, const struct db *db,
                      const struct column_def *column);

#endif
