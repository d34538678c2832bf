/* The parts of SQLite's dialect. */
#ifndef WALCAP_SQL_SQLITE_DIALECT_H
#define WALCAP_SQL_SQLITE_DIALECT_H

#include "sql/internal.h"

extern const struct driver sqlite_driver; /* only in a build with the sqlite feature */
extern const struct ddl_dialect sqlite_ddl;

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
