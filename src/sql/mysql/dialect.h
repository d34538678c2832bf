/* The parts of the dialects of MySQL and MariaDB. */
#ifndef WALCAP_SQL_MYSQL_DIALECT_H
#define WALCAP_SQL_MYSQL_DIALECT_H

#include "sql/db.h"

/* Under this sql_mode, MySQL refuses what does not fit, and keeps a 0 in a serial column. */
#define MYSQL_STRICT_MODE "STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION"

extern const struct driver mysql_driver; /* only in a build with the mysql feature */
extern const struct ddl_dialect mysql_ddl;
extern const struct object_dialect mysql_objects;
extern const struct object_reader mysql_object_reader;
extern const struct replica_probe mysql_replicas;

const char *mysql_store_value(const struct storing *it, struct wc_bytes text);
enum wc_status mysql_check_access(struct db *db, const char *label, const char *uri,
                                  struct db_verdict *out, struct wc_error *err);

bool mysql_overflows_row(const struct table_def *table, const struct column_def *column);

struct plan;

/* A column's definition for MODIFY, with all that it has besides. A NULL type keeps its own. */
const char *mysql_redefine(struct plan *plan, const struct table_def *target,
                           const struct column_def *column, const char *type, bool not_null,
                           bool keeps_default);

static inline bool
mysql_is_mariadb(const struct dialect *dialect)
{
    return strcmp(dialect->id, "mariadb") == 0;
}

#endif
