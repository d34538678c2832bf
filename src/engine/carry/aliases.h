/* Finds the tables that a user has prepared for a source's under names that are not the same. */
#ifndef WALCAP_ENGINE_CARRY_ALIASES_H
#define WALCAP_ENGINE_CARRY_ALIASES_H

#include "model/selection.h"
#include "sql/db.h"

struct alias_search {
    const struct settings *settings;
    struct db *target;
    const struct table_names *tables; /* the source's; NULL to ask --source for them */
    bool ignores_case;
    bool stores; /* so that every later connection to the target goes by them too */
};

/*
 * For a source that is not PostgreSQL. Gives the target's connection an alias for each selected
 * table that it has only in another case, or cut short. Fails where two names fit.
 */
WC_MUST_CHECK enum wc_status aliases_find(const struct alias_search *search, struct wc_error *err);

#endif
