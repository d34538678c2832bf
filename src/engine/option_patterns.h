/* Finds the patterns in a format's options that match no column, as a mistyped one does. */
#ifndef WALCAP_ENGINE_OPTION_PATTERNS_H
#define WALCAP_ENGINE_OPTION_PATTERNS_H

#include "base/encoding.h"
#include "config/settings.h"
#include "postgres/catalog/catalog.h"

#define UNMATCHED_COLUMN_REMEDY                                                                    \
    "check its spelling and name partitions, not their parent, unless the column comes later"

/* Adds a sentence for each. */
void option_patterns_find_unmatched(const struct settings *settings, const struct catalog *catalog,
                                    const struct encoding *encoding, struct string_list *problems);

/* By the columns that --source has now. Warns of each, but fails a command that runs only once. */
WC_MUST_CHECK enum wc_status option_patterns_check_source(const struct settings *settings,
                                                          struct wc_error *err);

#endif
