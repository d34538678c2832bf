/*
 * Rules of the commands that have no --source: kafka, objstore and start. A rule is proven once it
 * has matched, in the target's tables or in a message. Until then it may have a slip in its
 * pattern.
 */
#ifndef WALCAP_ENGINE_RULES_UNPROVEN_H
#define WALCAP_ENGINE_RULES_UNPROVEN_H

#include "memory.h"
#include "model/rules/ruling.h"

/* The ruling of a table by its names alone, since OIDs there are not the source's. May be NULL. */
struct ruling *ruling_by_names(const struct rules *rules, const struct table_def *table,
                               enum pinning pinning);

/*
 * Adds a column that a message has to the target's definition, if that lacks it because the rules
 * exclude it. Returns whether it did.
 */
bool rules_add_excluded(const struct rules *rules, struct table_def *table, struct wc_bytes name);

/* At the start. Refuses a new rule that the target does not prove, unless it names one table. */
WC_MUST_CHECK enum wc_status rules_prove_by_target(const struct settings *settings,
                                                   struct wc_error *err);

/*
 * Before the rows of a table that has all of a message's columns. Fails where an unproven rule
 * matches only its name or only its columns, as it would after a slip in the other half.
 */
WC_MUST_CHECK enum wc_status rules_prove(const struct rules *rules, const struct table_def *table,
                                         struct wc_error *err);

/* Such a command cannot resync, so it refuses new rules for a table that it may have filled. */
WC_MUST_CHECK enum wc_status rules_refuse_change(const struct settings *settings,
                                                 struct rule_home home, struct wc_error *err);

#endif
