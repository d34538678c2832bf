/* A copy by way of gzipped files in a directory or a bucket. docs/reference/copy.md has
 * their names and contents. */
#ifndef WALCAP_SOURCE_EXPORT_EXPORT_H
#define WALCAP_SOURCE_EXPORT_EXPORT_H

#include "engine/copy/copy.h"

/* The selected tables of a finished export. It needs no source. */
WC_MUST_CHECK enum wc_status export_view_open(const struct settings *settings,
                                              struct copy_view **out, struct wc_error *err);

#endif
