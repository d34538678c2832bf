/* For verify: compares all that is not the rows and columns of tables. Changes nothing. */
#ifndef WALCAP_ENGINE_SCHEMA_COMPARE_H
#define WALCAP_ENGINE_SCHEMA_COMPARE_H

#include "sync.h"

/* The first two mean that the sides differ. */
enum schema_finding {
    SCHEMA_MISSING,
    SCHEMA_DIFFERING,
    SCHEMA_SUSPENDED_NOW,
    SCHEMA_EXTRA,
    SCHEMA_LEFT_OUT
};

typedef void (*schema_finding_fn)(void *context, enum schema_finding finding, const char *what);

/*
 * sync's node is -1 where the target has no record. Without copies_all, only sequences count.
 * is_fed says that the node is running, so that it will enable the triggers which it has disabled.
 */
WC_MUST_CHECK enum wc_status sync_compare(struct schema_sync *sync, bool copies_all, bool is_fed,
                                          schema_finding_fn report, void *context,
                                          struct wc_error *err);

#endif
