/* Refuses the conditions that one kind of source gives no means to judge. */
#ifndef WALCAP_ENGINE_RULES_SOURCE_LIMITS_H
#define WALCAP_ENGINE_RULES_SOURCE_LIMITS_H

#include "model/shape.h"
#include "sql/db.h"

/* pgoutput sends a row's old values only for its replica identity. Passes for other sources. */
WC_MUST_CHECK enum wc_status refuse_filter_without_old_values(const struct settings *settings,
                                                              const struct shape *shape,
                                                              struct wc_error *err);

/* Most collations of MySQL take other texts for equal than those with the same bytes. */
WC_MUST_CHECK enum wc_status refuse_filter_under_collation(const struct settings *settings,
                                                           struct db *source,
                                                           const struct table_def *table,
                                                           struct wc_error *err);

#endif
