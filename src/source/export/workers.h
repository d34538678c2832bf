/* Threads that write a view's tables to files. */
#ifndef WALCAP_SOURCE_EXPORT_WORKERS_H
#define WALCAP_SOURCE_EXPORT_WORKERS_H

#include "manifest.h"

/*
 * manifest has a table for each of view's, in the same order. Those without a def are exported and
 * filled in. WC_NEW_SNAPSHOT if some can only be read in a later view.
 */
WC_MUST_CHECK enum wc_status workers_export(const struct settings *settings, struct copy_view *view,
                                            struct manifest *manifest, struct wc_error *err);

#endif
