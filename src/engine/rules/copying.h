/* The rules of fetch, whose node is known only once it has a view. */
#ifndef WALCAP_ENGINE_RULES_COPYING_H
#define WALCAP_ENGINE_RULES_COPYING_H

#include "engine/copy/copy.h"
#include "memory.h"

/* Whether a node may go on from such a copy, and may have rules from an earlier one. */
bool copy_has_node(const struct settings *settings, const struct source_id *source_id);

/*
 * Loads the node's rules, and puts the view under them. Those of an export become the node's, and
 * are not applied again. The caller closes *view after a failure too.
 */
WC_MUST_CHECK enum wc_status copy_apply_rules(const struct settings *settings,
                                              struct copy_view **view, struct wc_error *err);

/*
 * Before a copy to a file or Kafka, which keeps no record: stores the rules in the state for the
 * command that follows. A node that delivers elsewhere keeps its own, unless takes_position.
 */
WC_MUST_CHECK enum wc_status copy_leave_rules(const struct settings *settings,
                                              const struct source_id *source_id,
                                              bool takes_position, struct wc_error *err);

#endif
