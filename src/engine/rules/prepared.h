/* Holds rules against the tables that the user has made on a target. */
#ifndef WALCAP_ENGINE_RULES_PREPARED_H
#define WALCAP_ENGINE_RULES_PREPARED_H

#include "postgres/ruled_tables.h"
#include "sql/db.h"

/* Refuses a table whose column cannot take its mask, or that needs an excluded column's value. */
WC_MUST_CHECK enum wc_status rules_check_prepared(const struct settings *settings,
                                                  const struct ruled_tables *tables,
                                                  struct db *target, struct wc_error *err);

#endif
