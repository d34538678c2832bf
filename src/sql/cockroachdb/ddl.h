/* CockroachDB's DDL. */
#ifndef WALCAP_SQL_COCKROACHDB_DDL_H
#define WALCAP_SQL_COCKROACHDB_DDL_H

#include "sql/ddl/dialect.h"

/* The hidden column that is a table's primary key while it has no other. */
#define HIDDEN_KEY "walcap_rowid"

void cockroachdb_alter(struct plan *plan, const struct alteration *alteration);

extern const struct ddl_dialect cockroachdb_ddl;
extern const struct object_dialect cockroachdb_objects;

#endif
