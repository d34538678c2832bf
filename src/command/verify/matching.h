/* Pairs off the rows of both sides in bounded memory, and reports those that are left. */
#ifndef WALCAP_COMMAND_VERIFY_MATCHING_H
#define WALCAP_COMMAND_VERIFY_MATCHING_H

#include "comparison.h"

struct matching;

struct matching *matching_new(struct comparison *comparison);
void matching_free(struct matching *matching);

/* The key is the row's first key_len bytes. */
WC_MUST_CHECK enum wc_status matching_add(struct matching *matching, enum side side,
                                          struct wc_bytes row, size_t key_len,
                                          struct wc_error *err);

WC_MUST_CHECK enum wc_status matching_finish(struct matching *matching, struct wc_error *err);

#endif
