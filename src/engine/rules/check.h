/* Holds rules against the source's tables before any row is delivered. */
#ifndef WALCAP_ENGINE_RULES_CHECK_H
#define WALCAP_ENGINE_RULES_CHECK_H

#include "config/settings.h"

struct catalog;
struct copy_view;

/*
 * Pins each rule that the node does not remember to what it matches in --source now. Refuses one
 * that matches nothing, or cannot hold for a selected table.
 */
WC_MUST_CHECK enum wc_status rules_check(const struct settings *settings, struct wc_error *err);

/* The same by a whole catalog, for a command that has no server. */
WC_MUST_CHECK enum wc_status rules_check_catalog(const struct settings *settings,
                                                 const struct catalog *catalog,
                                                 struct wc_error *err);

/* The same by the tables of a view that is under no rules, as an export may be. */
WC_MUST_CHECK enum wc_status rules_check_view(const struct settings *settings,
                                              const struct copy_view *view, struct wc_error *err);

#endif
