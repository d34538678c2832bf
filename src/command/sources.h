/* Finds the source of a command that works with several, in the table of sources. */
#ifndef WALCAP_COMMAND_SOURCES_H
#define WALCAP_COMMAND_SOURCES_H

#include "engine/source_type.h"

/* The source that reads the database of --source. Never NULL. */
const struct source_type *sources_find_origin(const struct settings *settings);

/* What fetch loads from: that one, or one that holds its rows, such as an export. */
WC_MUST_CHECK enum wc_status sources_find_for_fetch(const struct settings *settings,
                                                    const struct source_type **out,
                                                    struct wc_error *err);

#endif
