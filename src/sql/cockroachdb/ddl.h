/* CockroachDB's DDL. */
#ifndef WALCAP_SQL_COCKROACHDB_DDL_H
#define WALCAP_SQL_COCKROACHDB_DDL_H

#include "sql/ddl/dialect.h"

extern const struct ddl_dialect cockroachdb_ddl;
extern const struct object_dialect cockroachdb_objects;

#endif
