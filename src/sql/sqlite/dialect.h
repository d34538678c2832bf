/* The parts of SQLite's dialect. */
#ifndef WALCAP_SQL_SQLITE_DIALECT_H
#define WALCAP_SQL_SQLITE_DIALECT_H

#include "base/text.h"
#include "sql/internal.h"

extern const struct driver sqlite_driver; /* only in a build with the sqlite feature */
extern const struct ddl_dialect sqlite_ddl;
extern const struct object_dialect sqlite_objects;

/* The name of sqlite_edit_table in SQL. */
#define SQLITE_EDIT_FUNCTION "walcap_edit_table"

/*
 * A table's CREATE TABLE after one edit, for the caller to free. An empty text removes.
 *
 *   default  gives the column subject the default text
 *   count    puts text, which is AUTOINCREMENT, in the primary key
 *   add      adds the constraint text
 *   drop     drops the constraint that starts as subject does
 */
char *sqlite_edit_table(const char *sql, const char *verb, const char *subject, const char *text);

/* Sets the column's type to the nearest of PostgreSQL's. */
void sqlite_column_set_type(struct column_def *column, const char *declared);
const char *sqlite_store(const struct storing *it, struct wc_bytes text);

/* The file of a sqlite: URI. */
static inline const char *
sqlite_path(const char *uri)
{
    return uri + strlen(has_prefix(uri, "sqlite://") ? "sqlite://" : "sqlite:");
}

#endif
