/* Pairs off the rows of both sides in bounded memory, and hands over those that are left. */
#ifndef WALCAP_ENGINE_COMPARE_MATCHING_H
#define WALCAP_ENGINE_COMPARE_MATCHING_H

#include "rows.h"

struct matching;

struct matching *matching_new(struct row_comparison *comparison);
void matching_free(struct matching *matching);

/* The row starts with its fields, which start with its key. The rest is its line. */
WC_MUST_CHECK enum wc_status matching_add(struct matching *matching, enum side side,
                                          struct wc_bytes row, size_t key_len, size_t fields_len,
                                          struct wc_error *err);

WC_MUST_CHECK enum wc_status matching_finish(struct matching *matching, struct wc_error *err);

#endif
