/* Paths that walcap is told to write to. NULL and "-" stand for stdout. */
#ifndef WALCAP_BASE_OUTPUT_PATH_H
#define WALCAP_BASE_OUTPUT_PATH_H

#include <limits.h>

#include "walfmt/buf.h"

bool output_path_is_stdout(const char *path);

/* Whether it is stdout, a pipe, a device or the like, which cannot be read back. */
bool output_path_is_stream(const char *path);

/* Whether path can be written to. Makes and changes nothing. */
WC_MUST_CHECK enum wc_status output_path_check(const char *path, struct wc_error *err);

/* The absolute name, which is the same whether or not the file exists yet. Empty for a stream. */
WC_MUST_CHECK enum wc_status output_path_name(const char *path, char name[PATH_MAX],
                                              struct wc_error *err);

/* Says "cannot VERB NAME", with errno's cause and the remedy for that. */
enum wc_status output_path_fail(struct wc_error *err, const char *verb, const char *name);

#endif
