/* Holds rules against the constraints that the destination gets from PostgreSQL, or has already. */
#ifndef WALCAP_ENGINE_RULES_CONSTRAINTS_H
#define WALCAP_ENGINE_RULES_CONSTRAINTS_H

#include "config/settings.h"

struct db;

/*
 * With are_new, refuses rules that would break such a constraint. In any case, refuses a
 * materialized view whose rows would give away what they hide, and sets the rules' judge_view for
 * those that come later.
 */
WC_MUST_CHECK enum wc_status rules_check_constraints(const struct settings *settings,
                                                     struct db *source, bool are_new,
                                                     struct wc_error *err);

#endif
