/* A cascade names keys and their values outside any row, so it needs the rules by itself. */
#ifndef WALCAP_ENGINE_RULES_CASCADE_H
#define WALCAP_ENGINE_RULES_CASCADE_H

#include "config/settings.h"
#include "model/cascade.h"

/*
 * Why the destination could not follow that one of a cascade's keys under the rules, with the
 * remedy; else NULL. The caller frees it.
 */
char *cascade_find_obstacle(const struct settings *settings, const char *schema,
                            const struct foreign_keys *keys, const struct foreign_key *key);

/*
 * Appends the cascade with its keys hashed as their columns are, and for a stream with its tables'
 * new names. A key with an obstacle fails it, or under --ignore-cascades is left out. If none is
 * left, nothing is appended.
 */
WC_MUST_CHECK enum wc_status cascade_put_ruled(const struct settings *settings,
                                               struct wc_bytes json, struct wc_buf *out,
                                               struct wc_error *err);

#endif
