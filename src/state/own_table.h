/* Names, finds and makes a table of walcap's own, in a database of any engine. */
#ifndef WALCAP_STATE_OWN_TABLE_H
#define WALCAP_STATE_OWN_TABLE_H

#include "model/own_tables.h"
#include "sql/db.h"

/* Appends the table's quoted name, with the schema that walcap keeps its tables in. */
void own_table_put(const struct db *db, const char *name, struct wc_buf *out);

/* WC_MISSING when db lacks the table. */
WC_MUST_CHECK enum wc_status own_table_find(struct db *db, const char *name, struct wc_error *err);

/* Makes the table if it is missing, outside a transaction. columns is the SQL in the brackets. */
WC_MUST_CHECK enum wc_status own_table_create(struct db *db, const char *name, const char *columns,
                                              struct wc_error *err);

#endif
