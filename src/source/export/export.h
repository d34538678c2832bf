/* A copy by way of gzipped files in a directory or a bucket. docs/guide/managed-postgresql.md has their layout. */
#ifndef WALCAP_SOURCE_EXPORT_EXPORT_H
#define WALCAP_SOURCE_EXPORT_EXPORT_H

#include "engine/copy/copy.h"

typedef enum wc_status (*view_open_fn)(const struct settings *settings, struct copy_view **out,
                                       struct wc_error *err);

/* Whether --local-path or --bucket-path is given. WC_USAGE if fetch's flags contradict each other.
 */
WC_MUST_CHECK enum wc_status export_is_wanted(const struct settings *settings, bool *wanted,
                                              struct wc_error *err);

/*
 * Writes the tables of the source's views to the files, and keeps those that a killed run
 * finished. Does nothing under --mode import-only.
 */
WC_MUST_CHECK enum wc_status export_write(const struct settings *settings, view_open_fn open,
                                          struct wc_error *err);

/* The selected tables of a finished export. It needs no source. */
WC_MUST_CHECK enum wc_status export_view_open(const struct settings *settings,
                                              struct copy_view **out, struct wc_error *err);

/* Once the files are loaded: the next fetch is then a new one, and exports again. */
WC_MUST_CHECK enum wc_status export_finish(const struct settings *settings, struct wc_error *err);

#endif
