/* Reads a table's present rows under the rules. */
#ifndef WALCAP_SQL_RULED_SCAN_H
#define WALCAP_SQL_RULED_SCAN_H

#include "db.h"
#include "model/rules/ruling.h"

/* As db_scan, with the rows of ruling_define's table. ruling is that of table, or NULL. */
WC_MUST_CHECK enum wc_status rules_scan(struct db *db, const struct table_def *table,
                                        const struct ruling *ruling, const char *where,
                                        db_row_fn take, void *context, struct wc_error *err);

#endif
